// Checks a graph against the op table.
#include <algorithm>
#include <cstddef>

#include "absl/strings/str_cat.h"
#include "ir/block_format.h"
#include "ir/graph/printer.h"
#include "ir/named_call.h"
#include "sinter/graph.h"

namespace sinter {
namespace {

/// Checks one node. Each step may rely on those before it, and on the earlier nodes being well formed.
class NodeVerifier {
 public:
  NodeVerifier(const Graph& graph, NodeId id) : graph_(graph), id_(id), node_(graph[id]), info_(info(node_.op)) {}

  void run() const {
    check_structure();
    check_extents();
    check_operand_dtypes();
    check_result_dtype();
    check_shapes();
  }

 private:
  void require(bool condition, const char* rule) const {
    if (condition) return;
    throw Error(ErrorCode::kInternal, absl::StrCat("invalid graph at `", definition_text(graph_, id_), "`: ", rule));
  }

  [[nodiscard]] const Node& operand(int index = 0) const { return graph_.operand(node_, index); }
  [[nodiscard]] int operand_count() const { return static_cast<int>(node_.operands.size()); }

  [[nodiscard]] std::size_t attribute_count() const {
    if (node_.op == Op::kView) return 1 + node_.shape.size();
    if (checks_indices(node_.op)) return 2;
    if (info_.op_class == OpClass::kNamed) return node_.op == Op::kCall ? node_.attributes.size() : 0;
    const bool has_none =
        node_.op == Op::kIota || info_.op_class == OpClass::kElementwise || info_.op_class == OpClass::kContraction;
    return has_none ? 0 : 1;
  }

  void check_structure() const {
    require(info_.operands < 0 ? operand_count() > 0 : operand_count() == info_.operands, "wrong number of operands");
    require(node_.op != Op::kScan || operand_count() <= 2, "wrong number of operands");
    for (const NodeId id : node_.operands) require(id < id_, "an operand must come before its user");
    require(node_.attributes.size() == attribute_count(), "wrong number of attributes");
    require(!node_.dead || node_.op == Op::kInput, "only an input can be dead");
    if (node_.op == Op::kInput || node_.op == Op::kScalar || checks_indices(node_.op)) {
      require(node_.attributes.back() == node_.slot(), "the slot is out of range");
    }
  }

  void check_extents() const {
    require(node_.shape.size() <= kMaxRank, "too many axes");
    std::int64_t count = 1;
    for (const std::int64_t extent : node_.shape) {
      require(extent > 0, "every extent must be positive");
      require(!__builtin_mul_overflow(count, extent, &count), "too many elements");
    }
  }

  /// The operand whose dtype the others share, which is not a where's condition.
  [[nodiscard]] int first_value() const { return node_.op == Op::kWhere ? 1 : 0; }

  void check_operand_dtypes() const {
    if (node_.operands.empty() || node_.op == Op::kCall) return;
    const DType dtype = operand(first_value()).dtype;
    require(contains(info_.dtypes, dtype), "the op is not defined for this dtype");
    if (checks_indices(node_.op)) {
      require(operand(1).dtype == i64 && operand(1).shape.size() == 1, "the indices must be 1-D i64");
      require(node_.op != Op::kScatter || operand(2).dtype == dtype, "the updates must have the dtype of the result");
      return;
    }
    if (node_.op == Op::kDequantize) {
      require(dtype == u32 && operand(1).dtype == f16, "the words must be u32 and the scales f16");
      return;
    }
    if (node_.op == Op::kScan) {
      require(operand_count() == 1 || is_integer(operand(1).dtype), "the keys must be integers");
      return;
    }
    for (int i = first_value(); i < operand_count(); ++i) {
      require(operand(i).dtype == dtype, "the operands must share one dtype");
    }
    require(node_.op != Op::kWhere || operand().dtype == boolean, "the condition must be boolean");
    require(node_.op != Op::kRandomBits || dtype == i64, "the position, key and counter must be i64");
  }

  [[nodiscard]] bool has_right_dtype() const {
    if (info_.result == ResultRule::kSame) return node_.dtype == operand(first_value()).dtype;
    if (info_.result == ResultRule::kBool) return node_.dtype == boolean;
    switch (node_.op) {
      case Op::kIota:
      case Op::kArgMax:
      case Op::kArgMin:
      case Op::kArgSort:
        return node_.dtype == i64;
      case Op::kRandomBits:
        return node_.dtype == u32;
      case Op::kDequantize:
        return is_floating(node_.dtype);
      case Op::kBitcast:
        return node_.dtype != boolean && item_size(node_.dtype) == item_size(operand().dtype);
      default:
        return true;
    }
  }

  void check_result_dtype() const { require(has_right_dtype(), "wrong result dtype"); }

  void check_shapes() const {
    if (node_.op == Op::kView) check_view();
    if (node_.op == Op::kConcat) check_concat();
    if (node_.op == Op::kTake) check_take();
    if (node_.op == Op::kDequantize) check_dequantize();
    if (node_.op == Op::kMatmul) check_matmul();
    if (info_.op_class == OpClass::kReduction) check_reduction();
    if (info_.op_class == OpClass::kAlongAxis) check_along_axis();
    if (node_.op == Op::kCall) check_call();
    if (node_.op == Op::kEither) require(operand(1).op == Op::kCall, "the second operand must be a call");
    if (info_.op_class == OpClass::kElementwise || node_.op == Op::kEither) {
      for (const NodeId id : node_.operands) {
        require(graph_[id].shape == node_.shape, "the operands must have the shape of the result");
      }
    }
  }

  void check_call() const {
    try {
      named_call(node_);
    } catch (const Error& error) {
      require(false, error.what());
    }
  }

  void check_view() const {
    const View view = node_.view();
    std::int64_t lowest = view.offset;
    std::int64_t highest = view.offset;
    bool overflows = false;
    for (std::size_t axis = 0; axis < view.shape.size(); ++axis) {
      std::int64_t span = 0;
      overflows |= __builtin_mul_overflow(view.strides[axis], view.shape[axis] - 1, &span);
      std::int64_t& end = span < 0 ? lowest : highest;
      overflows |= __builtin_add_overflow(end, span, &end);
    }
    require(!overflows && lowest >= 0 && highest < operand().elements(), "the view reaches outside its operand");
  }

  /// The extent of `source` along the node's axis. On every other axis it must be the result's.
  [[nodiscard]] std::int64_t extent_along_axis(const Node& source) const {
    require(node_.attributes[0] >= 0 && node_.attributes[0] < std::ssize(node_.shape), "the axis is out of range");
    Shape shape = source.shape;
    if (shape.size() == node_.shape.size()) shape[node_.axis()] = node_.shape[node_.axis()];
    require(shape == node_.shape, "an operand differs from the result on another axis");
    return source.shape[node_.axis()];
  }

  void check_concat() const {
    std::int64_t total = 0;
    bool overflows = false;
    for (const NodeId id : node_.operands)
      overflows |= __builtin_add_overflow(total, extent_along_axis(graph_[id]), &total);
    require(!overflows && total == node_.shape[node_.axis()], "the operands' extents must add up to the result's");
  }

  void check_take() const {
    static_cast<void>(extent_along_axis(operand()));
    require(node_.shape[node_.axis()] == operand(1).elements(), "the result must have one entry per index");
  }

  void check_dequantize() const {
    const BlockFormat* format = find_block_format(node_.attributes[0]);
    require(format != nullptr, "the format is unknown");
    Shape planes = node_.shape;
    const std::size_t rank = planes.size();
    require(rank >= 2 && operand().shape.size() == rank + 2, "the operands must have two more axes than the result");
    const std::int64_t panel_rows = operand().shape.back();
    require(planes[rank - 2] % panel_rows == 0 && planes[rank - 1] % format->elements == 0,
            "the result must be whole panels and blocks");
    planes[rank - 2] /= panel_rows;
    planes[rank - 1] /= format->elements;
    planes.push_back(format->words);
    planes.push_back(panel_rows);
    require(operand().shape == planes, "the words must be those of the result's blocks");
    planes[rank] = format->halves;
    require(operand(1).shape == planes, "the scales must be those of the result's blocks");
  }

  void check_along_axis() const {
    const std::int64_t last = extent_along_axis(operand(operand_count() - 1));
    require(operand().shape == node_.shape, "the result must have the shape of the first operand");
    if (node_.op == Op::kScatter) {
      require(last == operand(1).elements(), "the updates must have one entry per index");
    } else {
      require(last == node_.shape[node_.axis()], "the keys must have the shape of the result");
    }
  }

  void check_reduction() const {
    const Shape& source = operand().shape;
    require((node_.bits() >> source.size()) == 0, "a reduced axis is out of range");
    Shape kept;
    Shape dropped;
    for (int axis = 0; axis < std::ssize(source); ++axis) {
      kept.push_back(node_.reduces(axis) ? 1 : source[axis]);
      if (!node_.reduces(axis)) dropped.push_back(source[axis]);
    }
    require(node_.shape == kept || node_.shape == dropped, "the result must drop the reduced axes or keep them as 1");
  }

  void check_matmul() const {
    const Shape& left = operand(0).shape;
    const Shape& right = operand(1).shape;
    const std::size_t rank = left.size();
    require(rank >= 2 && right.size() == rank && std::equal(left.begin(), left.end() - 2, right.begin()),
            "the operands must be matrices with equal batch shapes");
    require(left.back() == right[rank - 2], "the inner extents must agree");
    Shape product = left;
    product.back() = right.back();
    require(node_.shape == product, "the result must be (batch..., M, N)");
  }

  const Graph& graph_;
  NodeId id_;
  const Node& node_;
  const OpInfo& info_;
};

}  // namespace

void verify(const Graph& graph) {
  for (NodeId id = 0; id < graph.size(); ++id) NodeVerifier(graph, id).run();
  for (const NodeId output : graph.outputs) {
    if (output >= graph.size()) {
      throw Error(ErrorCode::kInternal, absl::StrCat("invalid graph: the output %", output, " is not a node"));
    }
  }
}

}  // namespace sinter
