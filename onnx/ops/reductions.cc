// Reductions and running sums.
#include <limits>

#include "onnx/ops/ops.h"

namespace sinter::onnx {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

struct Over {
  std::vector<int> axes;
  bool keepdims = true;
};

bool is_empty(const Tensor& x, const Over& over) {
  return std::ranges::any_of(over.axes, [&](int axis) { return x.shape()[axis] == 0; });
}

Tensor wide(const Tensor& x) { return is_half(x.dtype()) ? astype(x, f32) : x; }

Tensor total(const Tensor& x, const Over& over) { return sum(x, over.axes, over.keepdims); }
Tensor product(const Tensor& x, const Over& over) { return prod(x, over.axes, over.keepdims); }
Tensor l1(const Tensor& x, const Over& over) { return total(abs(x), over); }
Tensor squares(const Tensor& x, const Over& over) { return total(square(wide(x)), over); }
Tensor l2(const Tensor& x, const Over& over) { return sqrt(squares(x, over)); }
Tensor log_total(const Tensor& x, const Over& over) { return log(total(wide(x), over)); }

Tensor average(const Tensor& x, const Over& over) {
  if (is_floating(x.dtype())) return mean(x, over.axes, over.keepdims);
  const Tensor sums = total(x, over);
  return sign(sums) * floor_divide(abs(sums), sums.size() == 0 ? 1 : x.size() / sums.size());
}

// Over nothing, an extreme is the other end of the dtype's range, to which a cast saturates.
Tensor greatest(const Tensor& x, const Over& over) {
  if (!is_empty(x, over)) return max(x, over.axes, over.keepdims);
  return full_like(total(x, over), x.dtype() == boolean ? 0 : -kInfinity, f32);
}

Tensor least(const Tensor& x, const Over& over) {
  return is_empty(x, over) ? full_like(total(x, over), kInfinity, f32) : min(x, over.axes, over.keepdims);
}

Tensor log_total_exp(const Tensor& x, const Over& over) {
  if (is_empty(x, over)) return log_total(x, over);
  const Tensor terms = astype(x, working_type(x.dtype()));
  const Tensor top = max(terms, over.axes, true);
  const Tensor shift = where(isfinite(top), top, 0);
  const Tensor logarithm = log(total(exp(terms - shift), over));
  return logarithm + reshape(shift, logarithm.shape());
}

template <Tensor (*Function)(const Tensor&, const Over&)>
Tensors reduced(const Call& call) {
  const Tensor x = call[0];
  const Integers axes = call.list(1, "axes");
  const bool has_none = axes.empty() && call.flag("noop_with_empty_axes");
  const Over over{has_none ? std::vector<int>() : Call::places(axes, x.ndim()), call.flag("keepdims", true)};
  return {astype(Function(x, over), x.dtype())};
}

template <Tensor (*Function)(Tensor, const Axes&, Flag, Location)>
Tensors position(const Call& call) {
  const Tensor x = call[0];
  const int axis = call.axis(x.ndim(), 0);
  const bool from_end = call.flag("select_last_index");
  const Tensor found = Function(from_end ? flip(x, axis) : x, axis, call.flag("keepdims", true), Location::current());
  return {from_end ? (x.shape()[axis] - 1) - found : found};
}

Tensor running_sums(const Call& call) {
  Tensor x = call[0];
  const int axis = Call::place(call.integer_in(1), x.ndim());
  if (call.flag("reverse")) x = flip(x, axis);
  if (call.flag("exclusive")) x = slice(pad(x, axis, 1, 0), axis, 0, -1);
  x = astype(cumsum(x, axis), x.dtype());
  return call.flag("reverse") ? flip(x, axis) : x;
}

}  // namespace

OpTable reduction_ops() {
  return {{"ArgMax", position<argmax>},
          {"ArgMin", position<argmin>},
          {"CumSum", one<running_sums>},
          {"ReduceL1", reduced<l1>},
          {"ReduceL2", reduced<l2>},
          {"ReduceLogSum", reduced<log_total>},
          {"ReduceLogSumExp", reduced<log_total_exp>},
          {"ReduceMax", reduced<greatest>},
          {"ReduceMean", reduced<average>},
          {"ReduceMin", reduced<least>},
          {"ReduceProd", reduced<product>},
          {"ReduceSum", reduced<total>},
          {"ReduceSumSquare", reduced<squares>}};
}

}  // namespace sinter::onnx
