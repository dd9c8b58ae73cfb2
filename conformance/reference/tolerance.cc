#include "conformance/reference/tolerance.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>

#include "conformance/reference/inputs.h"
#include "ir/interpreter/element.h"
#include "ir/interpreter/interpreter.h"
#include "ir/interpreter/positions.h"
#include "ir/interpreter/scalar_ops.h"

namespace sinter::conformance {
namespace {

constexpr double kAnything = HUGE_VAL;
// Too small to admit another value of a narrower dtype, but it frees the sign of a zero.
constexpr double kEitherZero = std::numeric_limits<double>::denorm_min();
// What math functions promise, the first with half a unit for the rounding of the reference.
constexpr double kF32MathUlps = 4.5;
constexpr double kF64MathRelative = 1e-14;
constexpr double kRoughMathRelative = 0x1p-14;
// The angles up to which every backend keeps that promise for sin, cos and tan.
constexpr double kF32LargestAngle = 1e5;
constexpr double kF64LargestAngle = 1e8;

int fraction_bits(DType dtype) {
  if (is_half(dtype)) return dtype == f16 ? 10 : 7;
  return dtype == f32 ? 23 : 52;
}

// The spacing of a floating dtype at `value`.
double ulp(long double value, DType dtype) {
  const auto least = static_cast<double>(decode_element(1, dtype));
  if (value == 0 || !std::isfinite(value)) return least;
  return std::max(least, std::ldexp(1.0, std::ilogb(static_cast<double>(value)) - fraction_bits(dtype)));
}

double distance(long double a, long double b) {
  if (a == b) return std::signbit(a) == std::signbit(b) ? 0 : kEitherZero;
  if (std::isnan(a) || std::isnan(b)) return std::isnan(a) && std::isnan(b) ? 0 : kAnything;
  return static_cast<double>(std::abs(a - b));
}

bool is_special(long double value) { return value == 0 || !std::isfinite(value); }

bool is_math_function(const Node& node) {
  return is_floating(node.dtype) && node.op_class() == OpClass::kElementwise &&
         (node.op >= Op::kSqrt || node.op == Op::kDivide || node.op == Op::kFloorDivide || node.op == Op::kPow);
}

double math_error(long double value, DType dtype) {
  if (dtype == f64 && std::isfinite(value))
    return kF64MathRelative * static_cast<double>(std::abs(value)) + 4 * ulp(0, f64);
  return (is_half(dtype) ? 1 : kF32MathUlps) * ulp(value, dtype);
}

double accumulator_epsilon(DType dtype) { return ulp(1, dtype == f64 ? f64 : f32); }

// The error of summing `count` terms in any order, as a share of the sum of their magnitudes. Roundings that are not
// correlated grow as the root of their number; the worst case would be too loose to notice a missing term.
double summation_error(std::int64_t count, DType dtype) {
  return accumulator_epsilon(dtype) * (2 + std::sqrt(static_cast<double>(count)) / 2);
}

// Whether a sum with this error has terms so large that it overflows in some orders and not in others.
bool may_overflow(long double error, std::int64_t count, DType dtype) {
  const double greatest = dtype == f64 ? std::numeric_limits<double>::max() : std::numeric_limits<float>::max();
  return error / summation_error(count, dtype) > greatest;
}

// Whether a product overflows or underflows on its way in some orders, or may have a zero for a factor of an infinity.
bool may_leave_range(const Values& factors, const Tolerances& doubts, DType dtype) {
  long double large = 1;
  long double small = 1;
  bool may_be_zero = false;
  for (std::size_t j = 0; j < factors.size(); ++j) {
    const long double magnitude = std::abs(factors[j]);
    may_be_zero |= doubts[j] > 0 && doubts[j] >= magnitude;
    if (!is_special(magnitude)) (magnitude > 1 ? large : small) *= magnitude;
  }
  const long double least = dtype == f64 ? std::numeric_limits<double>::min() : std::numeric_limits<float>::min();
  const auto is_infinite = [](long double factor) { return std::isinf(factor); };
  return small < least || large * least > 1 || (may_be_zero && std::ranges::any_of(factors, is_infinite));
}

bool any_doubt(const Tolerances& doubts) {
  return std::any_of(doubts.begin(), doubts.end(), [](double doubt) { return doubt != 0; });
}

Bytes to_bytes(const std::vector<double>& numbers) {
  const ByteView bytes = std::as_bytes(std::span(numbers));
  return {bytes.begin(), bytes.end()};
}

class Derivation {
 public:
  Derivation(const Graph& graph, std::span<const Bytes> values, bool may_flush)
      : graph_(graph), values_(values), may_flush_(may_flush) {
    for (NodeId id = 0; id < graph.size(); ++id) {
      const auto is_computed = [&](NodeId operand) { return is_computed_[operand]; };
      is_computed_.push_back(graph[id].op_class() > OpClass::kMovement ||
                             std::ranges::any_of(graph[id].operands, is_computed));
      stored.push_back(derive(id));
      allow_for_overflow(id);
      allow_for_storage(id);
    }
  }

  std::vector<Tolerances> stored;

 private:
  [[nodiscard]] std::uint64_t bits(NodeId id, std::size_t i) const {
    return load_element(values_[id], i, graph_[id].dtype);
  }
  [[nodiscard]] long double value(NodeId id, std::size_t i) const {
    return decode_element(bits(id, i), graph_[id].dtype);
  }

  [[nodiscard]] Tolerances derive(NodeId id) const {
    const Node& node = graph_[id];
    if (node.op_class() == OpClass::kMovement || node.op == Op::kScatter) return moved(node);
    if (node.op_class() == OpClass::kAlongAxis) return scanned_or_sorted(id);
    if (node.op_class() == OpClass::kReduction) return reduced(id);
    if (node.op_class() == OpClass::kContraction) return multiplied(id);
    Tolerances result(node.elements());
    if (node.op_class() == OpClass::kElementwise) {
      for (std::size_t i = 0; i < result.size(); ++i) result[i] = elementwise(id, i);
    }
    return result;
  }

  // For an op that accumulates.
  [[nodiscard]] std::vector<double> results_in_f64(const Node& node) const {
    std::vector<std::vector<double>> operands(node.op == Op::kMatmul ? 2 : 1);
    for (std::size_t k = 0; k < operands.size(); ++k) {
      const Values terms = values_of(values_[node.operands[k]], node.dtype);
      operands[k].assign(terms.begin(), terms.end());
    }
    return run_on(node, operands);
  }

  // A half's accumulator may end on either side of the point from which it rounds to infinity, if its error reaches it.
  void allow_for_overflow(NodeId id) {
    const Node& node = graph_[id];
    const bool accumulates =
        node.op == Op::kSum || node.op == Op::kProd || node.op == Op::kScan || node.op == Op::kMatmul;
    if (!accumulates || !is_half(node.dtype)) return;
    const auto overflows = [&](long double magnitude) {
      return magnitude > 0 && std::isinf(decode_element(encode_element(magnitude, node.dtype), node.dtype));
    };
    std::vector<double> exact;
    for (std::size_t i = 0; i < stored[id].size(); ++i) {
      double& tolerance = stored[id][i];
      if (tolerance == kAnything || !overflows(std::abs(value(id, i)) + tolerance)) continue;
      if (exact.empty()) exact = results_in_f64(node);
      const double error = std::max(0.0, tolerance - ulp(value(id, i), node.dtype));
      if (overflows(std::abs(exact[i]) + error) && !overflows(std::abs(exact[i]) - error)) tolerance = kAnything;
    }
  }

  // Works out what the node's readers may see. Outside strict mode that may be an f16 or bf16 value that has not been
  // rounded yet, or a product that is contracted into them.
  void allow_for_storage(NodeId id) {
    const Node& node = graph_[id];
    Tolerances& seen = seen_.emplace_back(stored[id]);
    if (!is_floating(node.dtype) || node.op_class() == OpClass::kMovement) return;
    const bool computed = node.op_class() != OpClass::kSource;
    const bool unrounded = computed && !node.strict && node.op != Op::kCast && node.op != Op::kBitcast &&
                           (is_half(node.dtype) || node.op == Op::kMultiply);
    const bool may_flush = may_flush_ && node.dtype != f16;  // Those of f16 are normal in f32.
    const long double least_normal = decode_element(std::uint64_t{1} << fraction_bits(node.dtype), node.dtype);
    for (std::size_t i = 0; i < seen.size() && (unrounded || may_flush); ++i) {
      const long double magnitude = std::abs(value(id, i));
      if (may_flush && magnitude != 0 && magnitude - seen[i] <= least_normal) {
        seen[i] = std::max(seen[i], static_cast<double>(magnitude));
        if (computed) stored[id][i] = seen[i];
      }
      if (unrounded && !is_special_case(id, i))
        seen[i] += std::isinf(magnitude) ? kAnything : ulp(magnitude, node.dtype);
    }
  }

  // Whether a zero, an infinity or a NaN gave one of those, which involves no rounding.
  [[nodiscard]] bool is_special_case(NodeId id, std::size_t i) const {
    const Node& node = graph_[id];
    return node.op_class() == OpClass::kElementwise && is_special(value(id, i)) &&
           std::ranges::any_of(node.operands, [&](NodeId operand) { return is_special(value(operand, i)); });
  }

  // What a math function's error is measured against: its result, or in logaddexp either of two terms that may cancel.
  [[nodiscard]] long double error_scale(NodeId id, std::size_t i) const {
    const Node& node = graph_[id];
    const long double result = value(id, i);
    if (node.op != Op::kLogaddexp) return result;
    const long double larger = std::max(value(node.operands[0], i), value(node.operands[1], i));
    return std::max({std::abs(result), std::abs(larger), std::abs(result - larger)});
  }

  // How far the result moves when the operands go to the ends of their ranges.
  [[nodiscard]] double sensitivity(NodeId id, std::size_t i) const {
    const Node& node = graph_[id];
    double most = 0;
    for (unsigned corner = 0; corner < 1U << node.operands.size(); ++corner) {
      std::array<std::uint64_t, 3> arguments{};
      for (std::size_t k = 0; k < node.operands.size(); ++k) {
        const NodeId operand = node.operands[k];
        const long double shift = ((corner >> k) & 1) != 0 ? seen_[operand][i] : -seen_[operand][i];
        arguments[k] = shift == 0 ? bits(operand, i) : encode_element(value(operand, i) + shift, graph_[operand].dtype);
      }
      const std::uint64_t result = apply_to_element(node.op, node.dtype, graph_.operand(node).dtype, arguments);
      most = std::max(most, distance(decode_element(result, node.dtype), value(id, i)));
    }
    return most;
  }

  // Whether readers may see a number on either side of `point`, or at it, though the value need not be.
  [[nodiscard]] bool may_be(NodeId id, std::size_t i, long double point) const {
    return seen_[id][i] > 0 && std::abs(value(id, i) - point) <= seen_[id][i];
  }

  // Whether the op jumps or has a pole within the ranges of its operands, so that their ends say nothing.
  [[nodiscard]] bool may_jump(const Node& node, std::size_t i) const {
    const NodeId a = node.operands.front();
    const NodeId b = node.operands.back();
    const double doubt = seen_[a][i] + (node.operands.size() == 1 ? 0 : seen_[b][i]);
    switch (node.op) {
      case Op::kEqual:
      case Op::kNotEqual:
        return doubt > kEitherZero && std::abs(value(a, i) - value(b, i)) <= doubt;
      case Op::kCast:
        return node.dtype == boolean && doubt > kEitherZero && may_be(a, i, 0);
      case Op::kRemainder:
        return doubt > 0 && std::abs(std::remainder(value(a, i), value(b, i))) <=
                                seen_[a][i] + (seen_[b][i] * std::abs(value(a, i) / value(b, i)));
      case Op::kDivide:
      case Op::kFloorDivide:
        return may_be(b, i, 0);
      case Op::kPow:
        return may_be(a, i, 0) || (value(a, i) < 0 && seen_[b][i] > 0);
      case Op::kTan:
        return doubt > 0 && std::abs(std::cos(value(a, i))) <= doubt;
      default:
        return false;
    }
  }

  // Whether the op reads the sign or the payload of a NaN that was computed, which IEEE 754 leaves open.
  [[nodiscard]] bool reads_bits_of_nan(const Node& node, std::size_t i) const {
    if (node.op != Op::kBitcast && node.op != Op::kCopysign) return false;
    return is_computed_[node.operands.back()] && std::isnan(value(node.operands.back(), i));
  }

  [[nodiscard]] double elementwise(NodeId id, std::size_t i) const {
    const Node& node = graph_[id];
    if (reads_bits_of_nan(node, i) || may_jump(node, i)) return kAnything;
    if (node.op == Op::kWhere && seen_[node.operands[0]][i] == 0) {
      return seen_[node.operands[bits(node.operands[0], i) != 0 ? 1 : 2]][i];
    }
    double doubt = 0;
    for (const NodeId operand : node.operands) doubt = std::max(doubt, seen_[operand][i]);
    // Integers wrap, so the ends of a range say nothing about its middle.
    if (doubt == kAnything || (doubt != 0 && is_integer(graph_.operand(node).dtype))) return kAnything;
    const double tolerance = doubt == 0 ? 0 : sensitivity(id, i);
    return is_floating(node.dtype) ? with_own_error(id, i, doubt, tolerance) : tolerance;
  }

  // Adds a floating op's own error to the `tolerance` that the `doubt` of its operands causes.
  [[nodiscard]] double with_own_error(NodeId id, std::size_t i, double doubt, double tolerance) const {
    const Node& node = graph_[id];
    if (node.op == Op::kSin || node.op == Op::kCos || node.op == Op::kTan) {
      const long double angle = std::abs(value(node.operands[0], i));
      const bool is_far = std::isfinite(angle) && angle > (node.dtype == f64 ? kF64LargestAngle : kF32LargestAngle);
      if (is_far || doubt > 1) return node.op == Op::kTan ? kAnything : 2;
    }
    if (doubt != 0) tolerance += ulp(std::abs(value(id, i)) + tolerance, node.dtype);
    if (is_math_function(node) && !is_special_case(id, i)) tolerance += math_error(error_scale(id, i), node.dtype);
    const bool is_rough = node.op == Op::kRoughExp || node.op == Op::kRoughSigmoid || node.op == Op::kRoughErfc;
    if (is_rough && std::isfinite(value(id, i))) {
      tolerance += kRoughMathRelative * static_cast<double>(value(id, i));
    }
    const bool picks_a_zero = (node.op == Op::kMaximum || node.op == Op::kMinimum) &&
                              distance(value(node.operands[0], i), value(node.operands[1], i)) == kEitherZero;
    return picks_a_zero ? std::max(tolerance, kEitherZero) : tolerance;
  }

  // Runs the node's op on f64 `operands`. Those that are left out or empty are given their own values.
  [[nodiscard]] std::vector<double> run_on(const Node& node, const std::vector<std::vector<double>>& operands) const {
    Graph graph;
    std::vector<Bytes> inputs;
    Node copy = node;
    copy.dtype = f64;
    for (NodeId k = 0; k < node.operands.size(); ++k) {
      const Node& operand = graph_[node.operands[k]];
      const bool replaced = k < operands.size() && !operands[k].empty();
      graph.nodes.push_back({.dtype = replaced ? f64 : operand.dtype, .shape = operand.shape, .attributes = {k}});
      inputs.push_back(replaced ? to_bytes(operands[k]) : values_[node.operands[k]]);
      copy.operands[k] = k;
    }
    graph.outputs = {graph.size()};
    graph.nodes.push_back(copy);
    std::vector<double> result(node.elements());
    std::memcpy(result.data(), interpret(graph, inputs, {})[0].data(), result.size() * sizeof(double));
    return result;
  }

  [[nodiscard]] Tolerances moved(const Node& node) const {
    std::vector<Tolerances> doubts;
    for (const NodeId operand : node.operands) doubts.push_back(seen_[operand]);
    const bool exact = std::none_of(doubts.begin(), doubts.end(), any_doubt);
    if (exact || node.op == Op::kDequantize || (checks_indices(node.op) && any_doubt(doubts[1])))
      return Tolerances(node.elements(), exact ? 0 : kAnything);
    if (checks_indices(node.op)) doubts[1].clear();
    return run_on(node, doubts);
  }

  static double reduced_row(const Node& node, long double result, const Values& row, const Tolerances& doubts) {
    const double greatest_doubt = *std::max_element(doubts.begin(), doubts.end());
    if (greatest_doubt == kAnything) return kAnything;
    if (node.op == Op::kArgMax || node.op == Op::kArgMin) {
      const auto best = static_cast<std::size_t>(result);
      for (std::size_t j = 0; j < row.size(); ++j) {
        const double margin = doubts[j] + doubts[best];
        if (j != best && margin != 0 && distance(row[j], row[best]) <= margin) return kAnything;
      }
      return 0;
    }
    if (!is_floating(node.dtype)) return greatest_doubt == 0 ? 0 : kAnything;
    if (node.op == Op::kMax || node.op == Op::kMin) return std::max(greatest_doubt, result == 0 ? kEitherZero : 0);
    if (node.op == Op::kProd && may_leave_range(row, doubts, node.dtype)) return kAnything;

    long double total = 0;
    long double grown = 1;
    for (std::size_t j = 0; j < row.size(); ++j) {
      if (!std::isfinite(row[j])) continue;
      total += doubts[j] + std::abs(row[j]) * summation_error(std::ssize(row), node.dtype);
      grown *= (std::abs(row[j]) + doubts[j]) * (1 + accumulator_epsilon(node.dtype));
    }
    if (may_overflow(total, std::ssize(row), node.dtype)) return kAnything;
    if (!std::ranges::all_of(row, [](long double term) { return std::isfinite(term); })) return 0;
    return static_cast<double>(node.op == Op::kSum ? total : std::abs(grown - std::abs(result))) +
           ulp(result, node.dtype);
  }

  [[nodiscard]] Tolerances reduced(NodeId id) const {
    const NodeId input = graph_[id].operands[0];
    const auto [starts, offsets] = rows_of(graph_[id], graph_[input].shape);
    Tolerances result;
    for (const std::int64_t start : starts) {
      Values row;
      Tolerances doubts;
      for (const std::int64_t offset : offsets) {
        row.push_back(value(input, start + offset));
        doubts.push_back(seen_[input][start + offset]);
      }
      result.push_back(reduced_row(graph_[id], value(id, result.size()), row, doubts));
    }
    return result;
  }

  // Each element's magnitude times `scale`, plus its doubt times `doubt_scale`.
  [[nodiscard]] std::vector<double> blend(NodeId id, double scale, double doubt_scale) const {
    std::vector<double> result;
    for (const double doubt : seen_[id]) {
      const auto magnitude = static_cast<double>(std::abs(value(id, result.size())));
      const double scaled_doubt = doubt_scale == 0 ? 0 : doubt * doubt_scale;  // A doubt may be infinite.
      result.push_back((std::isfinite(magnitude) ? magnitude * scale : 0) + scaled_doubt);
    }
    return result;
  }

  [[nodiscard]] Tolerances scanned_or_sorted(NodeId id) const {
    const Node& node = graph_[id];
    if (node.operands.size() > 1 && any_doubt(seen_[node.operands[1]])) return Tolerances(node.elements(), kAnything);
    if (!is_floating(node.dtype))
      return Tolerances(node.elements(), any_doubt(seen_[node.operands[0]]) ? kAnything : 0);
    const std::vector<double> counts = run_on(node, {std::vector<double>(node.elements(), 1)});
    const std::vector<double> magnitudes = run_on(node, {blend(node.operands[0], 1, 0)});
    Tolerances result = run_on(node, {seen_[node.operands[0]]});
    for (std::size_t i = 0; i < result.size(); ++i) {
      const auto count = static_cast<std::int64_t>(counts[i]);
      result[i] += (magnitudes[i] * summation_error(count, node.dtype)) + ulp(value(id, i), node.dtype);
      if (may_overflow(result[i], count, node.dtype)) result[i] = kAnything;
    }
    return result;
  }

  // For each result of a matmul, its terms in which an infinity meets what may or may not be a zero.
  [[nodiscard]] std::vector<double> unsure_infinities(const Node& node) const {
    std::vector<double> counts(node.elements());
    for (int side = 0; side < 2; ++side) {
      std::vector<std::vector<double>> marks(2);
      for (int k = 0; k < 2; ++k) {
        const NodeId id = node.operands[k];
        for (std::size_t i = 0; i < seen_[id].size(); ++i) {
          marks[k].push_back((k == side ? std::isinf(value(id, i)) : may_be(id, i, 0)) ? 1 : 0);
        }
      }
      if (std::ranges::all_of(marks, any_doubt))
        std::ranges::transform(counts, run_on(node, marks), counts.begin(), std::plus());
    }
    return counts;
  }

  [[nodiscard]] bool is_dequantized(NodeId id) const {
    while (graph_[id].op == Op::kView || graph_[id].op == Op::kCast) id = graph_[id].operands[0];
    return graph_[id].op == Op::kDequantize;
  }

  // For each result of a matmul, its terms whose factor may overflow with a code that has not met its scale yet.
  [[nodiscard]] std::vector<double> unscaled_overflows(const Node& node) const {
    constexpr double kLeastOverflowing = 0x1p117;
    const int side = is_dequantized(node.operands[1]) ? 1 : 0;
    if (!is_dequantized(node.operands[side])) return std::vector<double>(node.elements());
    std::vector<std::vector<double>> marks{blend(node.operands[0], 1, 0), blend(node.operands[1], 1, 0)};
    std::ranges::fill(marks[side], 1);
    for (double& mark : marks[1 - side]) mark = mark >= kLeastOverflowing ? 1 : 0;
    return run_on(node, marks);
  }

  [[nodiscard]] Tolerances multiplied(NodeId id) const {
    const Node& node = graph_[id];
    const NodeId a = node.operands[0];
    const NodeId b = node.operands[1];
    if (!is_floating(node.dtype))
      return Tolerances(node.elements(), any_doubt(seen_[a]) || any_doubt(seen_[b]) ? kAnything : 0);
    const std::int64_t count = graph_[a].shape.back();
    Tolerances result = run_on(node, {blend(a, summation_error(count, node.dtype), 1), blend(b, 1, 1)});
    const Tolerances from_b =
        any_doubt(seen_[b]) ? run_on(node, {blend(a, 1, 0), seen_[b]}) : Tolerances(result.size());
    const std::vector<double> unsure = unsure_infinities(node);
    const std::vector<double> overflows = unscaled_overflows(node);
    for (std::size_t i = 0; i < result.size(); ++i) {
      result[i] += unsure[i] + overflows[i] > 0 ? kAnything : from_b[i] + ulp(value(id, i), node.dtype);
      // It is NaN where a zero met an element that could be anything.
      if (std::isnan(result[i]) || may_overflow(result[i], count, node.dtype)) result[i] = kAnything;
    }
    return result;
  }

  const Graph& graph_;
  std::span<const Bytes> values_;
  bool may_flush_;
  // By node: the tolerances of what its readers see.
  std::vector<Tolerances> seen_;
  // By node: whether any op but data movement leads to it.
  std::vector<bool> is_computed_;
};

}  // namespace

std::vector<Tolerances> derive_tolerances(const Graph& graph, std::span<const Bytes> values,
                                          bool may_flush_subnormals) {
  return Derivation(graph, values, may_flush_subnormals).stored;
}

bool is_within(long double actual, long double expected, double tolerance) {
  return distance(actual, expected) <= tolerance;
}

}  // namespace sinter::conformance
