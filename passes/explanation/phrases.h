// The pieces of wording that the text and the Graphviz form of an explanation share.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "sinter/explanation.h"

namespace sinter {

/// `text` with each control character spelled as "\xNN", so that it stays on its line.
std::string printable(std::string_view text);

/// A time in the unit that suits it, as "12.5 us".
std::string duration_text(double seconds);

/// Where an op was recorded, as "model.cc:12". Empty if that is not known.
std::string source_text(const Location& location);

/// "saves 12.5 us", "saves nothing" or "loses 12.5 us".
std::string score_text(double score);

/// The segment's provider, time, score and summary, on one line.
std::string headline(const ExplainedSegment& segment);

/// As "copy f32(2, 3) from cuda:0 to cpu: 12.50 us".
std::string move_text(const ExplainedMove& move);

/// One line for the segment's measured time, if it has one, and one for each of its losing bids and refusals.
std::vector<std::string> detail_lines(const ExplainedSegment& segment);

}  // namespace sinter
