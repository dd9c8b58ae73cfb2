// An explanation as a report to read.
#include <algorithm>
#include <cstddef>
#include <ostream>
#include <span>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "fusers/segment.h"
#include "ir/graph/printer.h"
#include "passes/explanation/phrases.h"

namespace sinter {
namespace {

/// The entry for `key`, added at the end if it is new.
template <typename Key, typename Value>
Value& entry_for(std::vector<std::pair<Key, Value>>& entries, const Key& key) {
  const auto found = std::find_if(entries.begin(), entries.end(), [&](const auto& e) { return e.first == key; });
  return found != entries.end() ? found->second : entries.emplace_back(key, Value()).second;
}

std::string counted(std::size_t count, const char* noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

std::string bytes_text(std::int64_t bytes) {
  constexpr double kKibibyte = 1024;
  const double kibibytes = static_cast<double>(bytes) / kKibibyte;
  if (kibibytes < 1) return absl::StrCat(bytes, " bytes");
  return kibibytes < kKibibyte ? absl::StrFormat("%.1f KiB", kibibytes)
                               : absl::StrFormat("%.1f MiB", kibibytes / kKibibyte);
}

/// The ops' names in the order of their first appearance, as "multiply x2, add".
std::string ops_text(const Graph& graph, std::span<const NodeId> nodes) {
  std::vector<std::pair<Op, int>> counts;
  for (const NodeId id : nodes) ++entry_for(counts, graph[id].op);
  return absl::StrJoin(counts, ", ", [](std::string* out, const std::pair<Op, int>& count) {
    out->append(info(count.first).name);
    if (count.second > 1) absl::StrAppend(out, " x", count.second);
  });
}

std::string values_text(const Graph& graph, std::span<const NodeId> nodes) {
  return absl::StrJoin(nodes, ", ",
                       [&](std::string* out, NodeId id) { absl::StrAppend(out, "%", id, " ", type_text(graph[id])); });
}

/// A line for each source line and tag. Views and fills are left out unless they are what the segment stores.
std::vector<std::string> op_lines(const Graph& graph, const ExplainedSegment& segment) {
  std::vector<std::pair<std::string, std::vector<NodeId>>> by_origin;
  for (const NodeId id : segment.nodes) {
    const Node& node = graph[id];
    if (is_view_or_fill(node) && !is_among(segment.outputs, id)) continue;
    std::string origin = source_text(node.location);
    if (!origin.empty()) origin += ": ";
    if (!node.tag.empty()) absl::StrAppend(&origin, "[", printable(node.tag), "] ");
    entry_for(by_origin, origin).push_back(id);
  }
  std::vector<std::string> lines;
  lines.reserve(by_origin.size());
  for (const auto& [origin, nodes] : by_origin) lines.push_back(origin + ops_text(graph, nodes));
  return lines;
}

void append_paragraph(const Graph& graph, const ExplainedSegment& segment, std::size_t number, std::string& out) {
  const auto append_line = [&](const std::string& line) { absl::StrAppend(&out, "    ", line, "\n"); };
  absl::StrAppend(&out, "\n", number, ". ", headline(segment), "\n");
  if (!segment.inputs.empty()) append_line("reads " + values_text(graph, segment.inputs));
  for (const std::string& line : op_lines(graph, segment)) append_line(line);
  append_line("stores " + values_text(graph, segment.outputs));
  if (!segment.recomputed.empty()) append_line("recomputes " + ops_text(graph, segment.recomputed));
  for (const std::string& line : detail_lines(segment)) append_line(line);
}

/// Adds up the answers that differ only in their numbers, as those for the layers of a network do.
std::vector<ExplainedLayout> by_source_line(std::span<const ExplainedLayout> layouts) {
  std::vector<ExplainedLayout> totals;
  for (const ExplainedLayout& layout : layouts) {
    const auto total = std::ranges::find_if(totals, [&](const ExplainedLayout& other) {
      return other.provider == layout.provider && other.objection == layout.objection &&
             source_text(other.location) == source_text(layout.location);
    });
    if (total == totals.end()) {
      totals.push_back(layout);
      continue;
    }
    total->reorderings += layout.reorderings;
    total->copies += layout.copies;
    total->score += layout.score;
  }
  return totals;
}

std::string layout_line(const ExplainedLayout& layout) {
  std::vector<std::string> facts;
  if (layout.reorderings > 0) facts.push_back("reorders " + counted(layout.reorderings, "op"));
  if (layout.copies > 0) facts.push_back("copies " + counted(layout.copies, "value"));
  const bool is_refusal = facts.empty() && layout.score == 0 && !layout.objection.empty();
  if (!is_refusal) facts.push_back(score_text(layout.score));
  if (!layout.objection.empty()) facts.push_back(printable(layout.objection));
  const char* failure = is_refusal ? "refused" : "lost";
  const std::string source = source_text(layout.location);
  return absl::StrCat(layout.objection.empty() ? "won" : failure, ": ", printable(layout.provider),
                      source.empty() ? "" : " at ", source, ": ", absl::StrJoin(facts, ", "));
}

std::string at_text(const Location& location) { return location.line() == 0 ? "" : " at " + source_text(location); }

void append_objections(std::span<const std::string> objections, std::string& out) {
  for (const std::string& objection : objections) absl::StrAppend(&out, "; not ", printable(objection));
  out += "\n";
}

void append_call(const ExplainedCall& call, std::string& out) {
  absl::StrAppend(&out, "    ", printable(call.op), at_text(call.location), ", ", counted(call.calls, "call"), ": ");
  const std::string kernel = absl::StrCat("kernel \"", printable(call.kernel), "\"");
  if (call.kernel.empty()) {
    out += "the decomposition runs";
  } else if (call.overruled) {
    absl::StrAppend(&out, call.score < 0 ? kernel : "the decomposition", " runs, since tuning found it faster");
  } else if (call.score < 0) {
    absl::StrAppend(&out, "the decomposition runs, since ", kernel, " ", score_text(call.score));
  } else {
    absl::StrAppend(&out, kernel, " runs, and ", score_text(call.score), " against the decomposition");
  }
  append_objections(call.objections, out);
}

void append_route(const ExplainedRoute& route, std::string& out) {
  absl::StrAppend(&out, "    it lacks ", printable(route.lacking), at_text(route.location), ": ",
                  counted(route.ops, "op"), " to ", to_string(route.device), ", ", duration_text(route.seconds),
                  " with the copies");
  append_objections(route.objections, out);
}

void append_contest(const ExplainedContest& contest, std::string& out) {
  absl::StrAppend(&out, "    ", printable(contest.subject), at_text(contest.location),
                  contest.steps > 1 ? absl::StrCat(", ", contest.steps, " alike") : "", "\n");
  for (std::size_t i = 0; i < contest.candidates.size(); ++i) {
    const auto& [name, seconds] = contest.candidates[i];
    absl::StrAppendFormat(&out, "      %s %9s  %s\n", i == contest.winner ? "*" : " ", duration_text(seconds),
                          printable(name));
  }
}

}  // namespace

std::string Explanation::text() const {
  const auto ops = std::count_if(graph.nodes.begin(), graph.nodes.end(),
                                 [](const Node& node) { return node.op != Op::kInput && !is_view_or_fill(node); });
  std::string out = absl::StrCat(counted(ops, "op"), " in ", counted(segments.size(), "segment"));
  if (!device.empty()) absl::StrAppend(&out, " on ", printable(device));
  absl::StrAppend(&out, "\nEstimated ", duration_text(seconds), ", against ", duration_text(unfused_seconds),
                  " op by op; ", bytes_text(arena_bytes), " for intermediate values\n");
  if (copy_bytes_per_second > 0) {
    absl::StrAppendFormat(&out, "Measured %s; a copy moves %.1f GB/s\n", duration_text(measured_seconds),
                          copy_bytes_per_second / 1e9);
  }
  if (untuned_seconds > 0) {
    absl::StrAppend(&out, "Tuned from ", duration_text(untuned_seconds), " to ", duration_text(tuned_seconds), "\n");
  }
  if (!routes.empty()) out += "\nRoutes\n";
  for (const ExplainedRoute& route : routes) append_route(route, out);
  if (!calls.empty()) out += "\nCalls\n";
  for (const ExplainedCall& call : calls) append_call(call, out);
  if (!layouts.empty()) out += "\nLayouts\n";
  for (const ExplainedLayout& layout : by_source_line(layouts))
    absl::StrAppend(&out, "    ", layout_line(layout), "\n");
  if (!contests.empty()) out += "\nTuning\n";
  for (const ExplainedContest& contest : contests) append_contest(contest, out);
  auto move = moves.begin();
  for (std::size_t i = 0; i <= segments.size(); ++i) {
    if (move != moves.end() && move->position == i) out += "\n";
    for (; move != moves.end() && move->position == i; ++move) absl::StrAppend(&out, move_text(*move), "\n");
    if (i < segments.size()) append_paragraph(graph, segments[i], i + 1, out);
  }
  return out;
}

std::ostream& operator<<(std::ostream& out, const Explanation& explanation) { return out << explanation.text(); }

}  // namespace sinter
