#include "ir/graph/printer.h"

#include <ostream>
#include <span>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "sinter/quantized.h"

namespace sinter {
namespace {

std::string id_list(std::span<const NodeId> ids) {
  return ids.empty() ? "" : absl::StrCat(" %", absl::StrJoin(ids, ", %"));
}

std::string attributes_text(const Node& node) {
  const Attributes& values = node.attributes;
  if (values.empty()) return "";
  if (node.op_class() == OpClass::kReduction) {
    Shape axes;
    for (int axis = 0; axis < kMaxRank; ++axis) {
      if (node.reduces(axis)) axes.push_back(axis);
    }
    return absl::StrCat(" axes=", to_string(axes));
  }
  switch (node.op) {
    case Op::kInput:
    case Op::kScalar:
      return absl::StrCat(" slot=", node.slot());
    case Op::kConstant:
      return absl::StrCat(" bits=0x", absl::Hex(node.bits()));
    case Op::kView:
      return absl::StrCat(" offset=", values[0], " strides=", to_string(node.view().strides));
    case Op::kDequantize:
      return absl::StrCat(" format=", std::string(name(static_cast<QuantFormat>(values[0]))));
    case Op::kCall:
      return absl::StrCat(" output=", values[0]);
    case Op::kConcat:
    case Op::kScan:
    case Op::kArgSort:
      return absl::StrCat(" axis=", node.axis());
    case Op::kTake:
    case Op::kScatter:
      return absl::StrCat(" axis=", node.axis(), " check=", node.slot());
    default:
      return absl::StrCat(" attributes=(", absl::StrJoin(values, ", "), ")");
  }
}

}  // namespace

std::string type_text(const Node& node) { return std::string(name(node.dtype)) + to_string(node.shape); }

std::string definition_text(const Graph& graph, NodeId id) {
  const Node& node = graph[id];
  return absl::StrCat("%", id, ": ", type_text(node), " = ", std::string(info(node.op).name), id_list(node.operands),
                      attributes_text(node));
}

std::ostream& operator<<(std::ostream& out, const Graph& graph) {
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    out << definition_text(graph, id);
    if (node.strict) out << " strict";
    if (node.repetition != 0) out << " repeated";
    if (node.held) out << " held";
    if (node.dead) out << " dead";
    if (node.rounded) out << " rounded";
    if (!node.tag.empty()) out << " [" << node.tag << ']';
    out << '\n';
  }
  return out << "return" << id_list(graph.outputs) << '\n';
}

}  // namespace sinter
