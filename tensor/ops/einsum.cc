// `einsum` as views, sums and matmuls. The operands are multiplied two at a time, and a label is summed over as soon as
// nothing else has it.
#include <algorithm>
#include <cmath>
#include <utility>

#include "sinter/elementwise.h"
#include "sinter/linalg.h"
#include "tensor/ops/einsum_equation.h"

namespace sinter {
namespace {

// An operand or a partial product. Its labels are distinct, and it has the whole extent of each, which is not 1.
struct Factor {
  Tensor tensor;
  Labels labels;
};

// The labels of two factors, by their part in (batch, rows, inner) times (batch, inner, columns).
struct Roles {
  Labels batch;
  Labels rows;
  Labels inner;
  Labels columns;
};

class Contraction {
 public:
  Contraction(const Call& call, const EinsumEquation& equation, std::span<const Tensor> operands, DType dtype)
      : call_(call), equation_(equation), r_(call.composition()) {
    for (std::size_t i = 0; i < operands.size(); ++i) {
      factors_.push_back(to_factor(r_.cast(operands[i], dtype), equation.inputs[i]));
      count_holders(factors_.back().labels, 1);
    }
    count_holders(equation.output, 1);
    for (Factor& factor : factors_) sum_own_labels(factor);
  }

  Tensor run() && {
    while (factors_.size() > 1) {
      const auto [first, second] = cheapest_pair();
      Factor product = multiply(factors_[first], factors_[second]);
      count_holders(factors_[first].labels, -1);
      count_holders(factors_[second].labels, -1);
      count_holders(product.labels, 1);
      factors_[first] = std::move(product);
      factors_.erase(factors_.begin() + static_cast<std::ptrdiff_t>(second));
    }
    return arranged(factors_[0], equation_.output);
  }

 private:
  void count_holders(const Labels& labels, int change) {
    for (const int label : labels) holders_[label] += change;
  }

  // In floating point, since a pair that is only being weighed may be too large for an integer.
  [[nodiscard]] double weight(const Labels& labels) const {
    double product = 1;
    for (const int label : labels) product *= static_cast<double>(equation_.extents[label]);
    return product;
  }

  [[nodiscard]] std::int64_t count(const Labels& labels) const { return element_count(equation_.shape_of(labels)); }

  // A view of `x`, whose axes have the labels `from`, with an axis for each of `to`. The strides of a repeated label
  // add up to that of its diagonal, and a label that `x` lacks has a stride of 0.
  [[nodiscard]] Tensor relabel(const Tensor& x, const Labels& from, const Labels& to) const {
    const Strides dense = contiguous_strides(x.shape());
    ByLabel strides{};
    for (std::size_t axis = 0; axis < from.size(); ++axis) strides[from[axis]] += dense[axis];
    View view{equation_.shape_of(to)};
    call_.check_shape(view.shape);
    for (const int label : to) view.strides.push_back(strides[label]);
    return r_.view(x, view);
  }

  [[nodiscard]] Tensor arranged(const Factor& factor, const Labels& labels) const {
    return relabel(factor.tensor, factor.labels, labels);
  }

  // Dropping the axes of extent 1 is all that broadcasting takes.
  [[nodiscard]] Factor to_factor(const Tensor& x, const Labels& given) const {
    Labels labels;
    for (std::size_t axis = 0; axis < given.size(); ++axis) {
      if (x.shape()[axis] != 1 && !has_axis(labels, given[axis])) labels.push_back(given[axis]);
    }
    return {relabel(x, given, labels), labels};
  }

  void sum_own_labels(Factor& factor) const {
    Labels kept;
    AxisList summed;
    for (int axis = 0; axis < factor.tensor.ndim(); ++axis) {
      if (holders_[factor.labels[axis]] == 1) {
        summed.push_back(axis);
      } else {
        kept.push_back(factor.labels[axis]);
      }
    }
    factor = {r_.reduce(Op::kSum, factor.tensor, summed, false), kept};
  }

  [[nodiscard]] Roles roles_in(const Factor& left, const Factor& right) const {
    Roles roles;
    for (const int label : left.labels) {
      const bool shared = has_axis(right.labels, label);
      (shared ? (holders_[label] > 2 ? roles.batch : roles.inner) : roles.rows).push_back(label);
    }
    for (const int label : right.labels) {
      if (!has_axis(left.labels, label)) roles.columns.push_back(label);
    }
    return roles;
  }

  // The pair with the fewest products and results. Of equals, the leftmost.
  [[nodiscard]] std::pair<std::size_t, std::size_t> cheapest_pair() const {
    std::pair<std::size_t, std::size_t> cheapest{0, 1};
    double least = HUGE_VAL;
    for (std::size_t first = 0; first < factors_.size(); ++first) {
      for (std::size_t second = first + 1; second < factors_.size(); ++second) {
        const Roles roles = roles_in(factors_[first], factors_[second]);
        const double results = weight(roles.batch) * weight(roles.rows) * weight(roles.columns);
        if (const double cost = results * (weight(roles.inner) + 1); cost < least) {
          least = cost;
          cheapest = {first, second};
        }
      }
    }
    return cheapest;
  }

  [[nodiscard]] Factor multiply(const Factor& a, const Factor& b) const {
    // The one that has the output's last label goes on the right, which spares a transposition of the result.
    const Labels& output = equation_.output;
    const bool swaps = !output.empty() && has_axis(a.labels, output.back()) && !has_axis(b.labels, output.back());
    const Factor& left = swaps ? b : a;
    const Factor& right = swaps ? a : b;
    const auto [batch, rows, inner, columns] = roles_in(left, right);
    const Labels labels = joined({batch, rows, columns});
    const Shape shape = equation_.shape_of(labels);
    call_.check_shape(shape);

    // Without rows and columns there are only dot products, which would leave a matmul's tiles all but empty.
    if (inner.empty() || (rows.empty() && columns.empty())) {
      const Labels all = joined({labels, inner});
      Tensor products = r_.apply(Op::kMultiply, arranged(left, all), arranged(right, all));
      const AxisList summed = axis_range(static_cast<int>(labels.size()), products.ndim());
      return {r_.reduce(Op::kSum, std::move(products), summed, false), labels};
    }
    const auto as_matrices = [&, &batch = batch](const Factor& factor, const Labels& down, const Labels& across) {
      return r_.reshape(arranged(factor, joined({batch, down, across})), {count(batch), count(down), count(across)});
    };
    Tensor lefts = as_matrices(left, rows, inner);
    return {r_.reshape(r_.matmul(std::move(lefts), as_matrices(right, inner, columns)), shape), labels};
  }

  const Call& call_;
  const EinsumEquation& equation_;
  Recorder r_;
  std::vector<Factor> factors_;
  // How many of the factors and the output have each label.
  ByLabel holders_{};
};

}  // namespace

Tensor einsum(std::string_view equation, std::vector<Tensor> operands, Location location) {
  const std::vector<Tensor> tensors = std::move(operands);
  const Call call("einsum", location, tensors);
  const EinsumEquation parsed(call, equation, tensors);
  DType dtype = boolean;
  for (const Tensor& operand : tensors) dtype = result_type(dtype, operand.dtype());
  call.check_dtype(dtype, DTypeSet::kNumeric);
  return Contraction(call, parsed, tensors, dtype).run();
}

}  // namespace sinter
