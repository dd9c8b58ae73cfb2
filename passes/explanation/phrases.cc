#include "passes/explanation/phrases.h"

#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace sinter {

std::string score_text(double score) {
  if (score == 0) return "saves nothing";
  return absl::StrCat(score > 0 ? "saves " : "loses ", duration_text(std::abs(score)));
}

std::string printable(std::string_view text) {
  std::string result;
  for (const char c : text) {
    if (absl::ascii_iscntrl(c)) {
      absl::StrAppendFormat(&result, "\\x%02x", c);
    } else {
      result += c;
    }
  }
  return result;
}

std::string duration_text(double seconds) {
  if (seconds >= 1) return absl::StrFormat("%.2f s", seconds);
  if (seconds >= 1e-3) return absl::StrFormat("%.2f ms", seconds * 1e3);
  return absl::StrFormat("%.2f us", seconds * 1e6);
}

std::string source_text(const Location& location) {
  if (location.line() == 0) return "";
  return absl::StrCat(printable(location.file_name()), ":", location.line());
}

std::string headline(const ExplainedSegment& segment) {
  return absl::StrCat(printable(segment.provider), segment.device.empty() ? "" : " on ", segment.device, ": ",
                      duration_text(segment.seconds), ", ", score_text(segment.score),
                      segment.summary.empty() ? "" : absl::StrCat(" (", printable(segment.summary), ")"));
}

std::string move_text(const ExplainedMove& move) {
  return absl::StrCat("copy ", std::string(name(move.dtype)), to_string(move.shape), " from ", to_string(move.from),
                      " to ", to_string(move.to), ": ", duration_text(move.seconds));
}

std::vector<std::string> detail_lines(const ExplainedSegment& segment) {
  std::vector<std::string> lines;
  if (segment.measured_seconds > 0) {
    lines.push_back(absl::StrFormat("measured %s, %.0f%% of the floor's speed", duration_text(segment.measured_seconds),
                                    100 * segment.floor_seconds / segment.measured_seconds));
  }
  for (const LosingBid& bid : segment.losing_bids) {
    lines.push_back(absl::StrCat("lost: ", printable(bid.provider), ", whose offer of ", bid.nodes,
                                 bid.nodes == 1 ? " node " : " nodes ", score_text(bid.score)));
  }
  for (const RefusedBid& refusal : segment.refusals) {
    lines.push_back(absl::StrCat("refused: ", printable(refusal.provider), ": ", printable(refusal.reason)));
  }
  return lines;
}

}  // namespace sinter
