#include "tests/conformance/random_graph.h"

#include <algorithm>
#include <iterator>
#include <random>
#include <utility>

#include "sinter/sinter.h"
#include "tests/support/inputs.h"

namespace sinter::test {
namespace {

// Extents that are often equal, and on both sides of the widths of vectors and subgroups.
constexpr std::int64_t kExtents[] = {1, 2, 3, 4, 4, 5, 8, 8, 16, 33, 70};
constexpr DType kDTypes[] = {f32, f32, f32, f16, bf16, i32, i8, u32, i64};
// Few enough to keep the interpreter quick and a failing graph readable.
constexpr std::int64_t kMostElements = 20000;
constexpr int kMostSteps = 12;

// Every choice is made in a statement of its own, since compilers differ in the order of a call's arguments.
class Generator {
 public:
  explicit Generator(std::uint64_t seed) : engine_(seed), usual_dtype_(pick(kDTypes)) {}

  RandomProgram run() {
    Shape shape;
    for (int rank = 1 + below(3); rank > 0; --rank) shape.push_back(pick(kExtents));
    if (element_count(shape) > kMostElements) shape.pop_back();
    values_.push_back(input(shape));

    constexpr Tensor (Generator::* kSteps[])(const Tensor&) = {
        &Generator::unary,    &Generator::unary,     &Generator::binary,     &Generator::binary, &Generator::binary,
        &Generator::view,     &Generator::view,      &Generator::gather,     &Generator::reduce, &Generator::reduce,
        &Generator::multiply, &Generator::rearrange, &Generator::along_axis, &Generator::project};
    for (int steps = kMostSteps - below(kMostSteps / 2); steps > 0; --steps) {
      const Tensor x = below(4) == 0 ? pick(values_) : values_.back();
      const auto step = x.ndim() == 0 ? &Generator::binary : pick(kSteps);
      Tensor result = (this->*step)(x);
      if (result.size() <= kMostElements) values_.push_back(std::move(result));
    }
    for (const Tensor& value : values_) {
      if (&value == &values_.back() || below(5) == 0) program_.outputs.push_back(value);
    }
    return std::move(program_);
  }

 private:
  int below(std::int64_t limit) { return static_cast<int>(engine_() % limit); }
  template <typename Choices>
  std::ranges::range_value_t<Choices> pick(const Choices& choices) {
    return choices[below(std::ssize(choices))];
  }

  Tensor input(const Shape& shape) {
    const DType dtype = below(5) == 0 ? pick(kDTypes) : usual_dtype_;
    return random_tensor(shape, dtype, engine_());
  }

  // An earlier value that broadcasts with `x`, or else a new input that does.
  Tensor partner(const Tensor& x) {
    const auto fits = [](std::int64_t a, std::int64_t b) { return a == b || a == 1 || b == 1; };
    for (int attempt = 0; attempt < 3; ++attempt) {
      Tensor other = pick(values_);
      const int shared = std::min(x.ndim(), other.ndim());
      if (std::equal(x.shape().end() - shared, x.shape().end(), other.shape().end() - shared, fits)) return other;
    }
    Shape shape = x.shape();
    for (std::int64_t& extent : shape) extent = below(3) == 0 ? 1 : extent;
    return input(shape);
  }

  Tensor unary(const Tensor& x) {
    // clang-format off
    switch (below(is_floating(x.dtype()) ? 11 : 4)) {
      case 0:  return -x;
      case 1:  return x * 3;
      case 2:  return relu(x);
      case 3:  return astype(x, pick(kDTypes));
      case 4:  return tanh(x);
      case 5:  return sqrt(abs(x));
      case 6:  return x + 0.1;
      case 7:  return silu(x);
      case 8:  return elu(x);
      case 9:  return dropout(x, 0.25, random::key(engine_()));
      default: return floor(x);
    }
    // clang-format on
  }

  Tensor binary(const Tensor& x) {
    const Tensor y = partner(x);
    // clang-format off
    switch (below(6)) {
      case 0:  return x + y;
      case 1:  return y - x;
      case 2:  return x * y;
      case 3:  return x * y + x;
      case 4:  return maximum(x, y);
      default: return where(x < y, x, -y);
    }
    // clang-format on
  }

  Tensor view(const Tensor& x) {
    const int axis = below(x.ndim());
    const int other = below(x.ndim());
    const std::int64_t start = below(x.shape()[axis]);
    Shape shape = x.shape();
    switch (below(6)) {
      case 0:
        return flip(x, axis);
      case 1:
        return slice(x, axis, start, {}, pick(std::vector{1, 1, 2, -1, -3}));
      case 2:
        std::swap(shape[axis], shape[other]);
        return reshape(x, shape);
      case 3:
        shape.insert(shape.begin() + axis, 3);
        return broadcast_to(expand_dims(x, axis), shape);
      default:
        return moveaxis(x, axis, axis == other ? -1 : other);
    }
  }

  Tensor gather(const Tensor& x) {
    const int axis = below(x.ndim());
    const std::int64_t count = pick(kExtents);
    const auto extent = static_cast<double>(x.shape()[axis]);
    Shape shape = x.shape();
    shape[axis] = count;
    // clang-format off
    switch (below(4)) {
      case 0:  return pad(x, axis, count, below(3), 1);
      case 1:  return concat({input(shape), x}, axis);
      case 2:  return concat({x, -x}, axis);
      default: return take(x, random_tensor({count}, i32, engine_(), -extent, extent), axis);
    }
    // clang-format on
  }

  Tensor rearrange(const Tensor& x) {
    const int axis = below(x.ndim());
    const int count = 2 + below(2);
    const std::int64_t step = 1 + below(x.size());
    const std::int64_t steps = x.size() / step;
    const std::int64_t width = 1 + below(step);
    // clang-format off
    switch (below(8)) {
      case 0:  return roll(x, count, {axis, -1});
      case 1:  return tile(x, {count, 1});
      case 2:  return repeat(x, count, axis);
      case 3:  return stack({x, -x}, axis);
      case 4:  return x.ndim() > 1 ? tril(x, count - 3) : chunk(x, count).back();
      case 5:  return as_strided(x, {steps, step - width + 1, width}, {step, 1, 1});
      case 6:  return as_strided_scatter(x, input({width, steps}), {width, steps}, {-1, step}, step - 1);
      default: return x.shape().back() % 2 == 0 ? turn(x) : unstack(x, axis).back();
    }
    // clang-format on
  }

  Tensor along_axis(const Tensor& x) {
    const int axis = below(x.ndim());
    const std::int64_t extent = x.shape()[axis];
    const std::int64_t start = below(extent);
    Shape shape = x.shape();
    shape[axis] = pick(kExtents);
    const int kind = below(8);
    const Tensor indices = random_tensor(kind == 0 ? Shape{shape[axis]} : shape, i32, engine_(),
                                         static_cast<double>(-extent), static_cast<double>(extent));
    const Tensor source = astype(input(shape), x.dtype());
    program_.accumulates |= is_floating(x.dtype()) && kind <= 2;
    // clang-format off
    switch (kind) {
      case 0:  return index_add(x, axis, indices, source, 2);
      case 1:  return scatter_add(x, axis, indices, source);
      case 2:  return cumsum(x, axis);
      case 3:  return scatter(x, axis, indices, source);
      case 4:  return sinter::gather(x, axis, indices);
      case 5:  return slice_update(x, axis, start, -slice(x, axis, 0, extent - start));
      case 6:  return sort(x, axis);
      default: return astype(top_k(x, start + 1, axis).indices, x.dtype());
    }
    // clang-format on
  }

  Tensor turn(const Tensor& x) {
    const Tensor table = input({x.shape().back() / 2});
    return rope(x, table, -table, pick(std::vector{RopePairs::kHalves, RopePairs::kInterleaved}));
  }

  Tensor reduce(const Tensor& x) {
    std::vector<int> axes = {below(2) == 0 ? x.ndim() - 1 : below(x.ndim())};
    if (const int other = below(x.ndim()); other != axes[0] && below(2) == 0) axes.push_back(other);
    const bool keepdims = below(2) == 0;
    const int kind = below(is_floating(x.dtype()) ? 7 : 4);
    program_.accumulates |= is_floating(x.dtype()) && kind >= 3;
    // clang-format off
    switch (kind) {
      case 0:  return min(x, axes, keepdims);
      case 1:  return x - max(x, axes, true);
      case 2:  return astype(argmax(x, axes, keepdims), x.dtype());
      case 3:  return sum(x, axes, keepdims);
      case 4:  return mean(x, axes, keepdims);
      case 5:  return softmax(x, axes[0]);
      default: return rms_norm(x, {x.shape().back()});
    }
    // clang-format on
  }

  Tensor multiply(const Tensor& x) {
    const std::int64_t columns = pick(kExtents);
    const bool by_itself = x.ndim() > 1 && below(3) == 0;
    Tensor product = matmul(x, by_itself ? matrix_transpose(x) : input({x.shape().back(), columns}));
    program_.accumulates |= is_floating(product.dtype());
    return product;
  }

  // `x`, or something cheap that follows from it.
  Tensor prologue(const Tensor& x, DType dtype) {
    // clang-format off
    switch (below(6)) {
      case 0:  return astype(relu(x), dtype);
      case 1:  return astype(x + input({x.shape().back()}), dtype);
      case 2:  return astype(x, dtype) * 3;
      default: return astype(x, dtype);
    }
    // clang-format on
  }

  // Several products of one left operand, whose results meet or are left for later steps to find.
  Tensor project(const Tensor& x) {
    const std::int64_t columns = pick(kExtents);
    const std::int64_t depth = x.shape().back();
    const bool is_transposed = below(2) == 0;
    const Tensor left = prologue(below(2) == 0 ? x : input(x.shape()), x.dtype());
    const auto product = [&] {
      const Tensor right = prologue(input(is_transposed ? Shape{columns, depth} : Shape{depth, columns}), x.dtype());
      return matmul(left, is_transposed ? matrix_transpose(right) : right);
    };
    program_.accumulates |= is_floating(x.dtype());
    Tensor result = product();
    for (int more = 1 + below(3); more > 0 && result.size() <= kMostElements; --more) {
      if (below(2) == 0) values_.push_back(result);
      const Tensor other = product();
      result = below(3) == 0 ? other : relu(result) - other;
    }
    return result;
  }

  std::mt19937_64 engine_;
  DType usual_dtype_;
  std::vector<Tensor> values_;
  RandomProgram program_;
};

}  // namespace

RandomProgram record_random_program(std::uint64_t seed) { return Generator(seed).run(); }

}  // namespace sinter::test
