#include "fusers/kernels/lowering/small_rows.h"

#include <algorithm>
#include <functional>
#include <set>
#include <vector>

#include "fusers/kernels/lowering/domain.h"
#include "fusers/kernels/lowering/lowering.h"
#include "fusers/kernels/rewriting/runs.h"
#include "fusers/kernels/rewriting/unrolling.h"
#include "fusers/segment.h"
#include "ir/view.h"

namespace sinter {
namespace {

// Fewer would leave most of a GPU's threads idle, for the whole length of the kernel.
constexpr std::int64_t kFewestRows = 256;
// The products in one row of a matmul. A larger one is better done in tiles.
constexpr std::int64_t kMostProducts = 512;

// The first axis along which the node combines or joins elements, in the shape of its first operand.
int first_working_axis(const Node& node, const Shape& shape) {
  if (node.op == Op::kConcat) return node.axis();
  const int rank = static_cast<int>(shape.size());
  if (node.op == Op::kMatmul) return rank - 1;
  int axis = 0;
  while (axis < rank && (!node.reduces(axis) || shape[axis] == 1)) ++axis;
  return axis;
}

bool is_core(const Node& node) {
  if (node.op == Op::kMatmul) return is_floating(node.dtype) && !node.strict;
  return node.op == Op::kConcat ||
         (node.op_class() == OpClass::kReduction && node.op != Op::kArgMax && node.op != Op::kArgMin);
}

// The most rows within which all of the segment works.
std::int64_t count_for(const Graph& graph, const Segment& segment) {
  std::set<std::int64_t, std::greater<>> counts;
  for (const NodeId id : segment.nodes) {
    if (const std::optional<std::int64_t> count = small_row_count(graph, graph[id])) counts.insert(*count);
  }
  for (const std::int64_t count : counts) {
    const SmallRows rows(graph, count);
    const auto fits = [&](NodeId id) {
      const Node& node = graph[id];
      if (!rows.can_compute(node)) return !is_core(node) && !is_among(segment.outputs, id);
      if (node.op != Op::kView || !is_among(segment.nodes, node.operands[0])) return true;
      return rows.reads_own_row(node, 0) || is_view_or_fill(graph.operand(node)) ||
             graph.operand(node).elements() <= kWidestSmallRow;
    };
    if (std::ranges::all_of(segment.nodes, fits)) return count;
  }
  throw Error(ErrorCode::kUnsupported, "small_rows: the segment's ops do not work within the same rows");
}

class RowWriter {
 public:
  RowWriter(const Graph& graph, const Segment& segment, ScalarProgram& program)
      : graph_(graph),
        segment_(segment),
        algebra_(program.algebra),
        element_(read_elements(graph, segment, program, [this](NodeId id, ExprId position) {
          return graph_[id].op == Op::kMatmul ? product(graph_[id], position) : reduction(graph_[id], position);
        })) {}

  Store store(std::uint32_t output, ExprId position) {
    const NodeId id = segment_.outputs[output];
    const ExprId value = value_to_store(algebra_, element_(id, position));
    return {static_cast<std::uint32_t>(segment_.inputs.size()) + output, graph_[id].dtype, position, value};
  }

 private:
  ExprId reduction(const Node& node, ExprId position) {
    const auto [kept, reduced] = reduction_views(graph_, node);
    const ExprId first = algebra_.apply(kept, position);
    std::vector<ExprId> terms(element_count(reduced.shape));
    for (std::int64_t i = 0; ExprId& term : terms) {
      term = element_(node.operands[0], algebra_.scale_add(first, 1, algebra_.apply(reduced, algebra_.constant(i++))));
    }
    return chain(algebra_, node.op, node.dtype, terms, node.op == Op::kSum && can_contract(graph_, segment_, node, 0));
  }

  ExprId product(const Node& node, ExprId position) {
    const std::int64_t depth = graph_.operand(node).shape.back();
    const std::int64_t columns = node.shape.back();
    const ExprId row = algebra_.quotient(position, columns);
    const ExprId matrix = algebra_.quotient(row, node.shape[node.shape.size() - 2]);
    const ExprId column = algebra_.remainder(position, columns);
    ExprId sum = algebra_.value({ExprKind::kConstant, node.dtype});
    for (std::int64_t k = 0; k < depth; ++k) {
      const ExprId left = element_(node.operands[0], algebra_.scale_add(row, depth, algebra_.constant(k)));
      const ExprId line = algebra_.scale_add(matrix, depth, algebra_.constant(k));
      const ExprId right = element_(node.operands[1], algebra_.scale_add(line, columns, column));
      sum = algebra_.value({ExprKind::kMultiplyAdd, node.dtype, {}, {left, right, sum}});
    }
    return sum;
  }

  const Graph& graph_;
  const Segment& segment_;
  IndexAlgebra& algebra_;
  ElementReader element_;
};

}  // namespace

bool SmallRows::has_rows(const Node& node) const {
  return node.elements() % count_ == 0 && width(node) <= kWidestSmallRow;
}

bool SmallRows::keeps_rows_apart(const Shape& shape, int axis) const {
  return element_count(Shape(shape.begin(), shape.begin() + axis)) % count_ == 0;
}

bool SmallRows::can_compute(const Node& node) const {
  if (!has_rows(node)) return false;
  if (is_view_or_fill(node) || is_plain_elementwise(node)) return true;
  if (!is_core(node)) return false;
  const Node& first = graph_.operand(node);
  return has_rows(first) && keeps_rows_apart(first.shape, first_working_axis(node, first.shape)) &&
         (node.op != Op::kMatmul || width(node) * terms(node) <= kMostProducts);
}

bool SmallRows::views_own_row(const Node& view) const {
  if (!has_rows(graph_.operand(view))) return false;
  if (only_reshapes(graph_, view)) return true;
  const std::int64_t source_width = width(graph_.operand(view));
  IndexAlgebra algebra;
  const ExprId row = algebra.dimension(Dim::kRow, count_);
  const ExprId position = algebra.scale_add(row, width(view), algebra.dimension(Dim::kElement, width(view)));
  return algebra.quotient(algebra.apply(view.view(), position), source_width) == row;
}

bool SmallRows::reads_own_row(const Node& node, std::size_t operand) const {
  if (node.op == Op::kView) return views_own_row(node);
  if (node.op != Op::kMatmul || operand == 0) return true;
  const Node& right = graph_.operand(node, 1);
  return has_rows(right) && keeps_rows_apart(right.shape, static_cast<int>(right.shape.size()) - 2);
}

std::int64_t SmallRows::terms(const Node& node) const {
  if (node.op == Op::kMatmul) return graph_.operand(node).shape.back();
  return node.op_class() == OpClass::kReduction ? graph_.operand(node).elements() / node.elements() : 1;
}

std::int64_t SmallRows::instructions(const Node& node) const {
  return node.op_class() < OpClass::kElementwise ? 0 : width(node) * terms(node) * std::max(1, info(node.op).cost);
}

std::optional<std::int64_t> small_row_count(const Graph& graph, const Node& node) {
  if (node.op == Op::kView && node.elements() >= kFewestRows && graph.operand(node).elements() > node.elements()) {
    return SmallRows(graph, node.elements()).reads_own_row(node, 0) ? std::optional(node.elements()) : std::nullopt;
  }
  if (!is_core(node)) return std::nullopt;
  std::int64_t count = 1;
  for (const std::int64_t extent : graph.operand(node).shape) {
    count *= extent;
    if (count >= kFewestRows && SmallRows(graph, count).can_compute(node)) return count;
  }
  return std::nullopt;
}

ScalarProgram lower_small_rows(const Graph& graph, const Segment& segment, const DeviceProperties& device) {
  const SmallRows rows(graph, count_for(graph, segment));
  ScalarProgram program{.extents = grid_of(1, 1, rows.count(), 1), .blocked = true};
  RowWriter writer(graph, segment, program);
  const ExprId row = program.algebra.dimension(Dim::kElement, rows.count());
  for (std::uint32_t output = 0; output < segment.outputs.size(); ++output) {
    const std::int64_t width = rows.width(graph[segment.outputs[output]]);
    for (std::int64_t i = 0; i < width; ++i) {
      program.stores.push_back(
          writer.store(output, program.algebra.scale_add(row, width, program.algebra.constant(i))));
    }
  }
  if (device.target.kind != DeviceKind::kCpu) merge_into_runs(program, device.target.vector_bytes);
  return program;
}

}  // namespace sinter
