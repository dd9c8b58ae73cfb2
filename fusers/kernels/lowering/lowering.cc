#include "fusers/kernels/lowering/lowering.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <span>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "fusers/kernels/growth/attention_pattern.h"
#include "fusers/kernels/lowering/domain.h"
#include "fusers/segment.h"
#include "ir/block_format.h"

namespace sinter {
namespace {

const Node& core_of(const Graph& graph, const Segment& segment) {
  const auto last_matmul = std::find_if(segment.nodes.rbegin(), segment.nodes.rend(),
                                        [&](NodeId id) { return graph[id].op == Op::kMatmul; });
  if (last_matmul != segment.nodes.rend()) return graph[*last_matmul];
  const Node* core = nullptr;
  for (const NodeId id : segment.nodes) {
    const Node& node = graph[id];
    if (node.op_class() >= OpClass::kReduction && (core == nullptr || is_column_sum(graph, *core, node))) core = &node;
  }
  return core != nullptr ? *core : graph[segment.outputs.front()];
}

[[noreturn]] void refuse(const Node& node) {
  throw Error(ErrorCode::kUnsupported, absl::StrCat("generate_kernels: ", std::string(info(node.op).name), " of shape ",
                                                    to_string(node.shape), " does not fit the segment's grid"));
}

/// One axis of a row-major array: the element at (outer, along, inner) has position
/// `(outer * extent + along) * inner_count + inner`.
struct AxisCoordinates {
  AxisCoordinates(IndexAlgebra& algebra, const Node& node, ExprId position)
      : inner_count(contiguous_strides(node.shape)[node.axis()]),
        outer(algebra.quotient(position, inner_count * node.shape[node.axis()])),
        along(algebra.remainder(algebra.quotient(position, inner_count), node.shape[node.axis()])),
        inner(algebra.remainder(position, inner_count)) {}

  /// The position in an array that differs only in the extent of the axis, at another coordinate along it.
  ExprId position(IndexAlgebra& algebra, std::int64_t extent, ExprId coordinate) const {
    return algebra.scale_add(algebra.scale_add(outer, extent, coordinate), inner_count, inner);
  }

  std::int64_t inner_count;
  ExprId outer;
  ExprId along;
  ExprId inner;
};

// The recursion is as deep as the segment, whose size `grow_segment` limits. The rarer ops are kept out of line, so
// that their locals are not in every frame of it.
class Lowering {
 public:
  Lowering(const Graph& graph, const Segment& segment, ScalarProgram& program, ElementReader core_element = {})
      : graph_(graph),
        segment_(segment),
        core_element_(std::move(core_element)),
        program_(program),
        algebra_(program.algebra),
        core_(core_of(graph, segment)),
        // The algebra would keep the extents of this grid for the coordinates of the caller's.
        domain_(core_element_ ? Domain() : Domain(algebra_, graph, core_)),
        attention_(find_attention(graph, core_, [&](NodeId id) { return is_among(segment.nodes, id); })) {
    bind(Binding::Kind::kInput, segment.inputs);
    bind(Binding::Kind::kOutput, segment.outputs);
    first_check_ = bind(Binding::Kind::kCheck, segment.checks);
  }

  void run() {
    program_.extents = attention_ ? attention_->extents : domain_.extents();
    const absl::flat_hash_map<NodeId, ExprId> homes = follow_core();
    const auto first_output = static_cast<std::uint32_t>(segment_.inputs.size());
    for (std::uint32_t i = 0; i < segment_.outputs.size(); ++i) {
      const Node& node = graph_[segment_.outputs[i]];
      if (const Node& sum = before_finishing(node); is_column_sum(graph_, sum, core_)) {
        const ExprId column = algebra_.dimension(Dim::kReduced, node.elements());
        const ExprId term = element(sum.operands[0], domain_.operand());
        program_.stores.push_back({first_output + i, node.dtype, column, term, true, true});
        continue;
      }
      if (attention_ && is_among(attention_->statistics, segment_.outputs[i])) {
        program_.stores.push_back(statistic(first_output + i, node, *attention_));
        continue;
      }
      const auto followed = homes.find(segment_.outputs[i]);
      const std::optional<ExprId> home = followed != homes.end() ? followed->second : domain_.home(node);
      if (!home) refuse(node);
      const ExprId value = value_to_store(algebra_, element(segment_.outputs[i], *home));
      program_.stores.push_back({first_output + i, node.dtype, *home, value, node.elements() != core_.elements()});
    }
  }

  ExprId element(NodeId id, ExprId position) {
    if (const auto known = elements_.find(std::pair(id, position)); known != elements_.end()) return known->second;
    const Node& node = graph_[id];
    ExprId value = 0;
    if (const auto buffer = position_of(segment_.inputs, id)) {
      value = algebra_.value({ExprKind::kLoad, node.dtype, {}, {position}, {}, *buffer});
    } else {
      value = compute(id, position);
      const bool is_computed = node.op_class() >= OpClass::kElementwise && node.op != Op::kBarrier;
      if (is_computed && is_half(node.dtype) && (node.rounded || node.op == Op::kCast)) {
        value = algebra_.value({ExprKind::kRound, node.dtype, {}, {value}});
      }
    }
    return elements_[std::pair(id, position)] = value;
  }

 private:
  [[nodiscard]] const Node& before_finishing(const Node& output) const {
    const Node* node = &output;
    while (finishes_column_sum(graph_, *node) && is_among(segment_.nodes, node->operands[0]))
      node = &graph_.operand(*node);
    return *node;
  }

  // Whether a matmul is the core, or a sibling that shares its left operand.
  [[nodiscard]] bool is_product(const Node& matmul) const {
    return &matmul == &core_ || (!attention_ && matmul.operands[0] == core_.operands[0] && matmul.shape == core_.shape);
  }

  // The homes of the nodes that have one element for each of the core's, and follow from it.
  absl::flat_hash_map<NodeId, ExprId> follow_core() {
    absl::flat_hash_map<NodeId, ExprId> homes;
    for (const NodeId id : segment_.nodes) {
      const Node& node = graph_[id];
      std::optional<ExprId> home;
      for (const NodeId operand : node.operands) {
        if (const auto known = homes.find(operand); known != homes.end()) home = known->second;
      }
      if (home && node.op_class() != OpClass::kElementwise) home = position_after(algebra_, graph_, node, *home);
      const bool is_like_core = node.op == Op::kMatmul ? is_product(node) : node.op_class() == core_.op_class();
      if (node.op_class() >= OpClass::kReduction && is_like_core) home = domain_.result();
      if (home) homes[id] = *home;
    }
    return homes;
  }

  std::uint32_t bind(Binding::Kind kind, const std::vector<NodeId>& nodes) {
    const auto first = static_cast<std::uint32_t>(program_.buffers.size());
    for (std::uint32_t i = 0; i < nodes.size(); ++i) program_.buffers.push_back({kind, i, graph_[nodes[i]].bytes()});
    return first;
  }

  ExprId compute(NodeId id, ExprId position) {
    const Node& node = graph_[id];
    if (core_element_ && node.op_class() >= OpClass::kReduction) return core_element_(id, position);
    switch (node.op) {
      case Op::kScalar:
        return algebra_.value(
            {ExprKind::kScalar, node.dtype, {}, {}, {}, position_of(segment_.scalars, id).value_or(0)});
      case Op::kConstant:
        return algebra_.value({ExprKind::kConstant, node.dtype, {}, {}, {}, node.bits()});
      case Op::kIota:
        return as_value(position);
      case Op::kView:
        return element(node.operands[0], algebra_.apply(node.view(), position));
      case Op::kBarrier:
        return element(node.operands[0], position);
      case Op::kConcat:
        return concat(node, position);
      case Op::kTake:
        return take(id, position);
      case Op::kDequantize:
        return dequantize(node, position);
      case Op::kMatmul:
        return product(node, position);
      default:
        return node.op_class() == OpClass::kReduction ? reduction(node, position) : elementwise(node, position);
    }
  }

  ExprId as_value(ExprId index) { return algebra_.value({ExprKind::kPosition, i64, {}, {index}}); }

  ExprId elementwise(const Node& node, ExprId position) {
    if (const std::optional<ExprId> contracted = contract(node, position)) return *contracted;
    Expr expr{ExprKind::kApply, node.dtype, node.op};
    for (const NodeId operand : node.operands) expr.operands.push_back(element(operand, position));
    // On its way through f32 a half's NaN would lose its sign and payload, so its bits are loaded as they are.
    const Expr& source = algebra_.exprs()[expr.operands[0]];
    if (node.op == Op::kBitcast && source.kind == ExprKind::kLoad && is_half(source.dtype)) {
      expr = source;
      expr.dtype = node.dtype;
    }
    return algebra_.value(std::move(expr));
  }

  std::optional<ExprId> contract(const Node& sum, ExprId position) {
    if (sum.op != Op::kAdd && sum.op != Op::kSubtract) return std::nullopt;
    for (int side = 0; side < 2; ++side) {
      if (!can_contract(graph_, segment_, sum, side)) continue;
      const Node& product = graph_.operand(sum, side);
      Expr expr{ExprKind::kMultiplyAdd, sum.dtype};
      for (const NodeId operand : {product.operands[0], product.operands[1], sum.operands[1 - side]}) {
        expr.operands.push_back(element(operand, position));
      }
      if (sum.op == Op::kSubtract) {
        ExprId& subtracted = expr.operands[side == 0 ? 2 : 0];
        subtracted = algebra_.value({ExprKind::kApply, sum.dtype, Op::kNegative, {subtracted}});
      }
      return algebra_.value(std::move(expr));
    }
    return std::nullopt;
  }

  // Every operand that can be reached is computed, at a clamped position, and a chain of selects picks one.
  [[gnu::noinline]] ExprId concat(const Node& node, ExprId position) {
    struct Piece {
      ExprId value;
      ExprId coordinate;  // Counted from the piece's start, and not clamped.
      std::int64_t start;
      std::int64_t extent;
    };
    const AxisCoordinates at(algebra_, node, position);
    const IndexAlgebra::Range reach = algebra_.range(at.along);
    std::vector<Piece> pieces;
    std::int64_t start = 0;
    for (const NodeId operand : node.operands) {
      const std::int64_t extent = graph_[operand].shape[node.axis()];
      if (start <= reach.high && start + extent > reach.low) {
        const ExprId coordinate = algebra_.scale_add(at.along, 1, algebra_.constant(-start));
        const ExprId inside = at.position(algebra_, extent, algebra_.clamp(coordinate, extent));
        pieces.push_back({element(operand, inside), coordinate, start, extent});
      }
      start += extent;
    }
    if (pieces.empty()) refuse(node);

    const auto choose = [&](ExprId index, std::int64_t bound, ExprId below, ExprId otherwise) {
      return algebra_.select(algebra_.below(index, bound), below, otherwise);
    };
    // A pad with one fill on both sides needs a single test, which is also the clamp's.
    if (pieces.size() == 3 && pieces[0].value == pieces[2].value) {
      return choose(pieces[1].coordinate, pieces[1].extent, pieces[1].value, pieces[0].value);
    }
    ExprId result = pieces[0].value;
    for (const Piece& piece : std::span(pieces).subspan(1)) result = choose(at.along, piece.start, result, piece.value);
    return result;
  }

  [[gnu::noinline]] ExprId take(NodeId id, ExprId position) {
    const Node& node = graph_[id];
    const AxisCoordinates at(algebra_, node, position);
    const std::int64_t extent = graph_.operand(node).shape[node.axis()];
    const std::uint32_t check = first_check_ + position_of(segment_.checks, id).value_or(0);
    const ExprId coordinate = algebra_.lookup(element(node.operands[1], at.along), extent, check);
    // Whatever is taken may not read its index at all, and the index must still be checked.
    const ExprId value = element(node.operands[0], at.position(algebra_, extent, coordinate));
    return algebra_.value({ExprKind::kChecked, node.dtype, {}, {value, coordinate}});
  }

  [[gnu::noinline]] ExprId dequantize(const Node& node, ExprId position) {
    const auto read = [&](int operand, ExprId index) { return element(node.operands[operand], index); };
    const ExprId value = decode_element_at(algebra_, graph_, node, position, read);
    if (node.dtype == f32) return value;
    const ExprId cast = algebra_.value({ExprKind::kApply, node.dtype, Op::kCast, {value}});
    return is_half(node.dtype) ? algebra_.value({ExprKind::kRound, node.dtype, {}, {cast}}) : cast;
  }

  [[gnu::noinline]] ExprId reduction(const Node& node, ExprId position) {
    const std::int64_t length = domain_.extents()[Dim::kReduced];
    const ExprId along = algebra_.dimension(Dim::kReduced, length);
    const bool is_prologue =
        core_.op == Op::kMatmul && node.elements() == 1 && graph_.operand(node).elements() == length;
    if (!is_prologue && (position != domain_.result() || !domain_.shares_grid(algebra_, graph_, node))) refuse(node);
    const ExprId term = element(node.operands[0], is_prologue ? along : domain_.operand());
    Expr expr{ExprKind::kReduce, node.dtype, node.op, {term}};
    expr.immediate = node.op == Op::kSum && can_contract(graph_, segment_, node, 0) ? 1 : 0;
    if (node.op == Op::kArgMax || node.op == Op::kArgMin) expr.operands.push_back(as_value(along));
    return algebra_.value(std::move(expr));
  }

  [[gnu::noinline]] ExprId product(const Node& node, ExprId position) {
    if (attention_ && &node != &core_ && position == domain_.operand(0)) return score(node);
    if (position != domain_.result() || !is_product(node)) refuse(node);
    const ExprId left = attention_ && attention_->logits ? softmax(*attention_, *attention_->logits)
                                                         : element(node.operands[0], domain_.operand(0));
    const ExprId right = element(node.operands[1], domain_.operand(1));
    return algebra_.value({ExprKind::kProduct, node.dtype, node.op, {left, right}});
  }

  ExprId score(const Node& node) {
    const ExprId query = element(node.operands[0], matrix_position(algebra_, program_.extents, Dim::kRow, Dim::kInner));
    const ExprId key =
        element(node.operands[1], matrix_position(algebra_, program_.extents, Dim::kInner, Dim::kReduced));
    return algebra_.value({ExprKind::kScore, node.dtype, node.op, {query, key}});
  }

  ExprId softmax(const Attention& attention, NodeId logits) {
    Expr expr{ExprKind::kSoftmax, attention.weight_dtype, attention.exponential};
    expr.operands = {element(logits, domain_.operand(0))};
    if (attention.factors) expr.operands.push_back(element(*attention.factors, domain_.operand(0)));
    expr.immediate = attention.zeroes_hidden_rows ? 1 : 0;
    return algebra_.value(std::move(expr));
  }

  // The schedule has the value of each row at its end, so the expression only says which it is.
  Store statistic(std::uint32_t buffer, const Node& node, const Attention& attention) {
    const auto along = [&](Dim dim) { return algebra_.dimension(dim, attention.extents[dim]); };
    const ExprId row = algebra_.scale_add(along(Dim::kBatch), attention.extents[Dim::kRow], along(Dim::kRow));
    const ExprId scores = element(attention.scores[0], domain_.operand(0));
    return {buffer, node.dtype, row, algebra_.value({ExprKind::kReduce, node.dtype, node.op, {scores}})};
  }

  const Graph& graph_;
  const Segment& segment_;
  ElementReader core_element_;
  ScalarProgram& program_;
  IndexAlgebra& algebra_;
  const Node& core_;
  Domain domain_;
  std::optional<Attention> attention_;
  std::uint32_t first_check_ = 0;
  absl::flat_hash_map<std::pair<NodeId, ExprId>, ExprId> elements_;
};

}  // namespace

bool can_contract(const Graph& graph, const Segment& segment, const Node& sum, int side) {
  const Node& product = graph.operand(sum, side);
  return is_floating(sum.dtype) && !sum.strict && product.op == Op::kMultiply && !product.rounded &&
         !is_among(segment.inputs, sum.operands[side]);
}

ScalarProgram lower(const Graph& graph, const Segment& segment) {
  ScalarProgram program;
  Lowering(graph, segment, program).run();
  return program;
}

ElementReader read_elements(const Graph& graph, const Segment& segment, ScalarProgram& program,
                            ElementReader core_element) {
  return [lowering = std::make_shared<Lowering>(graph, segment, program, std::move(core_element))](
             NodeId node, ExprId position) { return lowering->element(node, position); };
}

}  // namespace sinter
