// A report as one page: the drawing on the left, and on the right a section for each segment.
#include <algorithm>
#include <cmath>
#include <map>

#include "cli/drawing.h"
#include "cli/printable.h"
#include "cli/report.h"
#include "cli/text.h"

namespace sinter::cli {
namespace {

// All that comes before the title. Its policy forbids scripts and requests, as a second guard after `Markup`.
constexpr const char* kPageStart =
#include "page_start.inc"
    ;

std::string score_text(double score) {
  if (score == 0) return "saves nothing";
  return (score > 0 ? "saves " : "loses ") + duration_text(std::abs(score));
}

std::string value_text(NodeId id) { return "%" + std::to_string(id); }

Markup row(const char* heading, const Markup& content) { return tag("tr", tag("th", heading) + tag("td", content)); }

Markup ports_row(const char* heading, const std::vector<Port>& ports) {
  Markup lines;
  for (const Port& port : ports) lines += tag("div", tag("code", to_string(port)));
  return row(heading, lines);
}

Markup overview(const Report& report) {
  const Explanation& plan = report.plan;
  Markup rows = row("Plan", count_text(std::ssize(plan.segments), "segment") + " on " + plan.device + ", with " +
                                bytes_text(plan.arena_bytes) + " for intermediate values");
  rows +=
      row("Estimated", duration_text(plan.seconds) + ", against " + duration_text(plan.unfused_seconds) + " op by op");
  if (plan.measured_seconds > 0) rows += row("Measured", duration_text(plan.measured_seconds));
  if (!plan.moves.empty()) rows += row("Routed", count_text(std::ssize(plan.moves), "move") + " between devices");
  rows += ports_row("Inputs", report.signature.inputs) + ports_row("Outputs", report.signature.outputs);
  return tag("section",
             tag("h1", printable(report.model)) + tag("table", rows) +
                 tag("p", "Each box is a segment, and its bar shows its time. Click one for its ops, bids and code."));
}

/// Writes the segments' sections in order, each of which may link to earlier ones.
class Sections {
 public:
  explicit Sections(const Explanation& plan) : plan_(plan) {}

  Markup describe(std::size_t position) {
    const ExplainedSegment& segment = plan_.segments[position];
    const std::string title = segment_title(plan_, position) + (segment.device.empty() ? "" : " on " + segment.device);
    Markup content = tag("h2", title + " " + tag("small", segment.summary));
    content +=
        tag("table", bids(segment) + row("Reads", values(segment.inputs)) + row("Stores", values(segment.outputs)));
    content += tag("details", {{"open", ""}}, tag("summary", "Ops") + tag("pre", ops(segment)));
    for (const ExplainedKernel& kernel : segment.kernels) content += code(kernel);
    for (const NodeId id : segment.outputs) stored_by_[id] = position;
    return tag("section", {{"id", segment_id(position)}}, content) + "\n";
  }

 private:
  static Markup bids(const ExplainedSegment& segment) {
    Markup rows = row("Won", tag("b", segment.provider) + ": " + duration_text(segment.seconds) + " by estimate, " +
                                 score_text(segment.score));
    if (segment.measured_seconds > 0) {
      rows += row("Measured", duration_text(segment.measured_seconds) + ", with a floor of " +
                                  duration_text(segment.floor_seconds));
    }
    for (const LosingBid& bid : segment.losing_bids) {
      rows += row("Lost", tag("b", bid.provider) + ": its offer of " + count_text(bid.nodes, "node") + " " +
                              score_text(bid.score));
    }
    for (const auto& [provider, reason] : segment.refusals) rows += row("Refused", tag("b", provider) + ": " + reason);
    return rows;
  }

  [[nodiscard]] Markup values(const std::vector<NodeId>& ids) const {
    Markup lines;
    for (const NodeId id : ids) {
      Markup line = tag("code", value_text(id) + " " + type_text(plan_.graph[id]));
      if (const auto source = stored_by_.find(id); source != stored_by_.end()) {
        line += " from " + tag("a", {{"href", "#" + segment_id(source->second)}}, segment_title(plan_, source->second));
      }
      lines += tag("div", line);
    }
    return lines;
  }

  [[nodiscard]] std::string ops(const ExplainedSegment& segment) const {
    std::string text;
    for (const NodeId id : segment.nodes) {
      const Node& node = plan_.graph[id];
      std::string operands;
      for (const NodeId operand : node.operands) append_item(operands, value_text(operand));
      text += value_text(id) + " = " + std::string(info(node.op).name) + "(" + operands + "): " + type_text(node);
      if (!node.tag.empty()) text += " [" + printable(node.tag) + "]";
      text += std::ranges::binary_search(segment.recomputed, id) ? ", recomputed\n" : "\n";
    }
    return text;
  }

  // The layers of a model share their kernels and PTX is long, so a listing appears once.
  Markup code(const ExplainedKernel& kernel) {
    const Markup heading = "Code of " + tag("code", kernel.name);
    if (kernel.code.empty()) return tag("p", heading + ": a binary");
    const auto [listing, is_new] = listings_.try_emplace(kernel.code, "kernel-" + std::to_string(listings_.size() + 1));
    if (!is_new) return tag("p", heading + ": " + tag("a", {{"href", "#" + listing->second}}, "as listed above"));
    return tag("details", tag("summary", heading) + tag("pre", {{"id", listing->second}}, kernel.code));
  }

  const Explanation& plan_;
  std::map<NodeId, std::size_t> stored_by_;
  /// The id of each kernel's listing, by its code.
  std::map<std::string_view, std::string> listings_;
};

}  // namespace

std::string html_of(const Report& report) {
  Markup details = overview(report);
  Sections sections(report.plan);
  for (std::size_t i = 0; i < report.plan.segments.size(); ++i) details += sections.describe(i);
  const Markup body = tag("nav", draw_segments(report.plan)) + tag("main", details);
  return kPageStart + (tag("title", printable(report.model) + " in Sinter") + tag("body", body)).source() +
         "\n</html>\n";
}

}  // namespace sinter::cli
