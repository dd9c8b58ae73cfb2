#include "ir/interpreter/interpreter.h"

#include <array>
#include <cmath>

#include "ir/interpreter/along_axis.h"
#include "ir/interpreter/blocks.h"
#include "ir/interpreter/element.h"
#include "ir/interpreter/positions.h"
#include "ir/interpreter/scalar_ops.h"

namespace sinter {
namespace {

// The bits of each element of a value, in row-major order.
using Elements = std::vector<std::uint64_t>;

// The product of the extents before `axis`.
std::int64_t count_before(const Shape& shape, int axis) { return element_count({shape.begin(), shape.begin() + axis}); }

std::vector<long double> decode_all(const Elements& elements, DType dtype) {
  std::vector<long double> values;
  values.reserve(elements.size());
  for (const std::uint64_t bits : elements) values.push_back(decode_element(bits, dtype));
  return values;
}

// The index of the first NaN, or else of the first extreme.
std::size_t find_extreme(const std::vector<long double>& values, bool greatest) {
  std::size_t best = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (std::isnan(values[i])) return i;
    if (greatest ? values[i] > values[best] : values[i] < values[best]) best = i;
  }
  return best;
}

template <typename T>
T sum_or_product(Op op, const std::vector<T>& values) {
  T total = op == Op::kSum ? 0 : 1;
  for (const T value : values) total = op == Op::kSum ? total + value : total * value;
  return total;
}

std::uint64_t reduce_row(Op op, DType dtype, const Elements& row) {
  const std::vector<long double> values = decode_all(row, dtype);
  if (op == Op::kMax || op == Op::kMin) return row[find_extreme(values, op == Op::kMax)];
  if (op == Op::kArgMax || op == Op::kArgMin) return find_extreme(values, op == Op::kArgMax);
  if (is_floating(dtype)) return encode_element(sum_or_product(op, values), dtype);
  return wrap_integer(sum_or_product(op, row), dtype);
}

// The product of `batches` pairs of matrices, which are m by k and k by n.
template <typename T>
std::vector<T> multiply_matrices(const std::vector<T>& a, const std::vector<T>& b, std::int64_t batches, std::int64_t m,
                                 std::int64_t k, std::int64_t n) {
  std::vector<T> product;
  for (std::int64_t batch = 0; batch < batches; ++batch) {
    for (std::int64_t row = 0; row < m; ++row) {
      for (std::int64_t column = 0; column < n; ++column) {
        T sum = 0;
        for (std::int64_t i = 0; i < k; ++i) sum += a[(batch * m + row) * k + i] * b[(batch * k + i) * n + column];
        product.push_back(sum);
      }
    }
  }
  return product;
}

class Interpreter {
 public:
  Interpreter(const Graph& graph, std::span<const Bytes> inputs, std::span<const std::uint64_t> scalars)
      : graph_(graph), inputs_(inputs), scalars_(scalars) {
    for (const Node& node : graph.nodes) values_.push_back(evaluate(node));
  }

  [[nodiscard]] Bytes bytes_of(NodeId id) const {
    Bytes data;
    for (const std::uint64_t bits : values_[id]) append_element(data, bits, graph_[id].dtype);
    return data;
  }

 private:
  [[nodiscard]] const Elements& operand(const Node& node, std::size_t index) const {
    return values_[node.operands[index]];
  }

  [[nodiscard]] Elements evaluate(const Node& node) const {
    if (node.op_class() == OpClass::kNamed) {
      throw Error(ErrorCode::kUnsupported, "the interpreter cannot run a kernel of " + std::string(node.tag));
    }
    if (node.op == Op::kView) return view(node);
    if (node.op == Op::kConcat) return concat(node);
    if (node.op == Op::kTake) return take(node);
    if (node.op == Op::kDequantize) return interpret_dequantize(graph_, node, values_);
    if (node.op == Op::kMatmul) return matmul(node);
    if (node.op_class() == OpClass::kReduction) return reduce(node);
    if (node.op_class() == OpClass::kAlongAxis) return interpret_along_axis(graph_, node, values_);
    return node.op_class() == OpClass::kSource ? source(node) : elementwise(node);
  }

  [[nodiscard]] Elements source(const Node& node) const {
    Elements result(node.elements());
    for (std::size_t i = 0; i < result.size(); ++i) {
      if (node.op == Op::kInput) result[i] = load_element(inputs_[node.slot()], i, node.dtype);
      if (node.op == Op::kScalar) result[i] = scalars_[node.slot()];
      if (node.op == Op::kConstant) result[i] = node.bits();
      if (node.op == Op::kIota) result[i] = i;
    }
    return result;
  }

  [[nodiscard]] Elements elementwise(const Node& node) const {
    Elements result(node.elements());
    for (std::size_t i = 0; i < result.size(); ++i) {
      std::array<std::uint64_t, 3> arguments{};
      for (std::size_t k = 0; k < node.operands.size(); ++k) arguments[k] = operand(node, k)[i];
      result[i] = apply_to_element(node.op, node.dtype, graph_.operand(node).dtype, arguments);
    }
    return result;
  }

  [[nodiscard]] Elements view(const Node& node) const {
    Elements result;
    for (const std::int64_t position : positions_of(node.view())) result.push_back(operand(node, 0)[position]);
    return result;
  }

  [[nodiscard]] Elements concat(const Node& node) const {
    const std::int64_t outer = count_before(node.shape, node.axis());
    Elements result;
    for (std::int64_t i = 0; i < outer; ++i) {
      for (const NodeId id : node.operands) {
        const std::int64_t run = graph_[id].elements() / outer;
        result.insert(result.end(), values_[id].begin() + i * run, values_[id].begin() + (i + 1) * run);
      }
    }
    return result;
  }

  [[nodiscard]] Elements take(const Node& node) const {
    const Shape& shape = graph_.operand(node).shape;
    const std::int64_t extent = shape[node.axis()];
    const std::int64_t run = contiguous_strides(shape)[node.axis()];
    Elements result;
    for (std::int64_t i = 0; i < count_before(shape, node.axis()); ++i) {
      for (const std::uint64_t bits : operand(node, 1)) {
        const auto first = operand(node, 0).begin() + (i * extent + coordinate_of(bits, extent, node.op)) * run;
        result.insert(result.end(), first, first + run);
      }
    }
    return result;
  }

  [[nodiscard]] Elements reduce(const Node& node) const {
    const Node& input = graph_.operand(node);
    const auto [starts, offsets] = rows_of(node, input.shape);
    Elements result;
    for (const std::int64_t start : starts) {
      Elements row;
      row.reserve(offsets.size());
      for (const std::int64_t offset : offsets) row.push_back(operand(node, 0)[start + offset]);
      result.push_back(reduce_row(node.op, input.dtype, row));
    }
    return result;
  }

  [[nodiscard]] Elements matmul(const Node& node) const {
    const std::int64_t m = node.shape[node.shape.size() - 2];
    const std::int64_t k = graph_.operand(node).shape.back();
    const std::int64_t n = node.shape.back();
    const std::int64_t batches = node.elements() / (m * n);
    Elements result;
    if (is_floating(node.dtype)) {
      const std::vector<long double> a = decode_all(operand(node, 0), node.dtype);
      const std::vector<long double> b = decode_all(operand(node, 1), node.dtype);
      for (const long double sum : multiply_matrices(a, b, batches, m, k, n)) {
        result.push_back(encode_element(sum, node.dtype));
      }
    } else {
      for (const std::uint64_t sum : multiply_matrices(operand(node, 0), operand(node, 1), batches, m, k, n)) {
        result.push_back(wrap_integer(sum, node.dtype));
      }
    }
    return result;
  }

  const Graph& graph_;
  std::span<const Bytes> inputs_;
  std::span<const std::uint64_t> scalars_;
  std::vector<Elements> values_;
};

}  // namespace

std::vector<Bytes> interpret(const Graph& graph, std::span<const Bytes> inputs,
                             std::span<const std::uint64_t> scalars) {
  const Interpreter interpreter(graph, inputs, scalars);
  std::vector<Bytes> outputs;
  outputs.reserve(graph.outputs.size());
  for (const NodeId id : graph.outputs) outputs.push_back(interpreter.bytes_of(id));
  return outputs;
}

}  // namespace sinter
