// An explanation in the DOT language.
#include <cstddef>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "fusers/segment.h"
#include "ir/graph/printer.h"
#include "passes/explanation/phrases.h"

namespace sinter {
namespace {

/// A quoted label of left-aligned lines. Within one, Graphviz reads both backslash escapes and HTML entities.
std::string label(const std::vector<std::string>& lines) {
  std::string text = "label=\"";
  for (const std::string& line : lines) {
    if (line.empty()) continue;
    absl::StrAppend(&text, absl::StrReplaceAll(line, {{"\\", "\\\\"}, {"\"", "\\\""}, {"&", "&amp;"}}), "\\l");
  }
  return text + "\"";
}

std::string node_label(const Graph& graph, NodeId id) {
  const Node& node = graph[id];
  return label({absl::StrCat("%", id, " ", std::string(info(node.op).name), " ", type_text(node)),
                node.tag.empty() ? "" : absl::StrCat("[", printable(node.tag), "]"), source_text(node.location)});
}

/// A value in memory has one box. Any other has a box in each segment that computes it.
std::string box_name(const ExplainedSegment& segment, std::size_t number, NodeId id) {
  const bool is_local = is_among(segment.nodes, id) && !is_among(segment.outputs, id);
  return is_local ? absl::StrCat("n", id, "_", number) : absl::StrCat("n", id);
}

void append_cluster(const Graph& graph, const ExplainedSegment& segment, std::size_t number, std::string& out) {
  std::vector<std::string> caption = detail_lines(segment);
  caption.insert(caption.begin(), absl::StrCat(number, ". ", headline(segment)));
  absl::StrAppend(&out, "  subgraph cluster_", number, " {\n    ", label(caption), ";\n");
  for (const NodeId id : segment.nodes) {
    const char* style = is_among(segment.recomputed, id) ? ", style=dashed" : "";
    if (is_among(segment.outputs, id)) style = ", style=bold";
    absl::StrAppend(&out, "    ", box_name(segment, number, id), " [", node_label(graph, id), style, "];\n");
  }
  out += "  }\n";
  for (const NodeId id : segment.nodes) {
    for (const NodeId operand : graph[id].operands) {
      absl::StrAppend(&out, "  ", box_name(segment, number, operand), " -> ", box_name(segment, number, id), ";\n");
    }
  }
}

}  // namespace

std::string Explanation::graphviz() const {
  std::string out = "digraph sinter {\n  labeljust=l;\n  node [shape=box];\n";
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].op == Op::kInput)
      absl::StrAppend(&out, "  n", id, " [", node_label(graph, id), ", style=rounded];\n");
  }
  for (std::size_t i = 0; i < segments.size(); ++i) append_cluster(graph, segments[i], i + 1, out);
  for (std::size_t i = 0; i < moves.size(); ++i) {
    const std::size_t next = moves[i].position;
    const std::string when = next < segments.size() ? absl::StrCat("before ", next + 1, ".") : "at the end";
    absl::StrAppend(&out, "  move", i, " [", label({move_text(moves[i]), when}), ", shape=note];\n");
  }
  return out + "}\n";
}

}  // namespace sinter
