// The graph of a plan's segments as SVG.
#pragma once

#include <cstddef>
#include <string>

#include "cli/markup.h"
#include "sinter/explanation.h"

namespace sinter::cli {

/// A box for each segment, which links to its `segment_id`, and an arrow to it from each that it reads.
Markup draw_segments(const Explanation& plan);

/// The id of the element that describes the segment at this position.
std::string segment_id(std::size_t position);
/// As "3. matmul", for position 2.
std::string segment_title(const Explanation& plan, std::size_t position);
/// As "f32(2, 3)".
std::string type_text(const Node& node);

}  // namespace sinter::cli
