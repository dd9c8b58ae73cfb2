#include "tensor/ops/convolution_recorder.h"

#include <initializer_list>
#include <utility>

namespace sinter {
namespace {

// The weight as (group, output, input, kernel...). A transposed convolution's has its channels the other way round,
// and is met back to front.
Tensor as_filters(const Recorder& r, Tensor weight, const Convolution& c, Direction direction) {
  const Shape shape = c.with({c.groups, c.outputs, c.inputs}, &Slide::size);
  if (direction == Direction::kForward) return r.reshape(std::move(weight), shape);
  View view{shape, contiguous_strides(c.with({c.groups, c.inputs, c.outputs}, &Slide::size))};
  std::swap(view.strides[1], view.strides[2]);
  for (int axis = 3; axis < 3 + c.rank(); ++axis) {
    view.offset += (shape[axis] - 1) * view.strides[axis];
    view.strides[axis] = -view.strides[axis];
  }
  return r.view(std::move(weight), view);
}

// Over a spaced-out input, only one in `spacing` of a filter's taps meets an element, and which do depends on the
// result's phase: its position modulo `spacing`. Here `run` neighbouring phases read the same elements, so they are
// further columns of the matmul. If there are two halves, the second reads one element further on.
struct Phases {
  std::int64_t halves = 1;
  std::int64_t run = 1;
};

// Where all phases have as many taps and as many results, makes the slide one over the input as it is, with no zeros.
SmallVector<Phases, 2> take_phases(Slides& slides) {
  SmallVector<Phases, 2> all;
  for (Slide& slide : slides) {
    const std::int64_t period = slide.spacing;
    const std::int64_t cropped = slide.size - 1 - slide.padding;
    Phases phases;
    if (period > 1 && slide.dilation == 1 && slide.size % period == 0 && slide.count % period == 0 &&
        2 * cropped % period == 0) {
      phases.halves = cropped % period == 0 ? 1 : 2;
      phases.run = period / phases.halves;
      const std::int64_t taps = slide.size / period;
      slide = {.size = taps, .padding = taps - 1 - cropped / period, .count = slide.count / period + phases.halves - 1};
    }
    all.push_back(phases);
  }
  return all;
}

struct Axis {
  std::int64_t extent = 1;
  std::int64_t patch_stride = 0;
  std::int64_t filter_stride = 0;
};

// The axes that make one of a matmul's, outermost first.
using Dimension = SmallVector<Axis, 3>;

// A view of `operand` as a batch of matrices, or as one matrix.
Tensor matrices(const Recorder& r, Tensor operand, std::initializer_list<Dimension> dimensions,
                std::int64_t Axis::* stride, std::int64_t offset) {
  View view{{}, {}, offset};
  Shape shape;
  for (const Dimension& dimension : dimensions) {
    shape.push_back(1);
    for (const Axis& axis : dimension) {
      if (axis.extent == 1) continue;
      view.shape.push_back(axis.extent);
      view.strides.push_back(axis.*stride);
      shape.back() *= axis.extent;
    }
  }
  if (shape[0] == 1) shape.erase(shape.begin());
  return r.reshape(r.view(std::move(operand), view), shape);
}

// Channels are innermost in the contraction, so that a kernel reads runs of them from an input stored channels-last.
Tensor as_matmul(const Recorder& r, Tensor x, Tensor filters, const Convolution& plain) {
  Convolution c = plain;
  if (is_half(x.dtype()) && c.groups == 1) {
    // Tensor cores are fed in runs of 16 bytes. Zeros on both sides add nothing, even beside a NaN or an infinity.
    constexpr std::int64_t kRun = 8;
    const std::int64_t missing = (kRun - c.inputs % kRun) % kRun;
    const auto filled = [&](Tensor operand, int axis) {
      Shape gap = operand.shape();
      gap[axis] = missing;
      Tensor zeros = r.conform(literal(0), operand.dtype(), gap);
      return r.concat({std::move(operand), std::move(zeros)}, axis);
    };
    if (missing > 0) {
      x = filled(std::move(x), 1);
      filters = filled(std::move(filters), 2);
      c.inputs += missing;
    }
  }
  const int rank = c.rank();
  const SmallVector<Phases, 2> phases = take_phases(c.slides);
  Tensor patches = windows(r, r.permute(std::move(x), joined({{0}, axis_range(2, rank + 2), {1}})), 1, c.slides, 0);
  const Strides by_patch = contiguous_strides(patches.shape());  // (N, windows..., channel, kernel...)
  const Strides by_filter = contiguous_strides(filters.shape());

  // Each of the matmul's four dimensions is several axes, and each axis has a stride in either operand.
  Dimension batch{{c.groups, c.inputs * by_patch[rank + 1], by_filter[0]}};
  Dimension rows{{c.batch, by_patch[0], 0}};
  Dimension depth;
  Dimension columns;
  std::int64_t first_tap = 0;
  AxisList order = {rank + 1, 0, 3 * rank + 2};  // From the product's axes to the result's.
  for (int i = 0; i < rank; ++i) {
    const auto [halves, run] = phases[i];
    const std::int64_t tap = by_filter[3 + i];
    batch.push_back({halves, by_patch[1 + i], run * tap});
    rows.push_back({c.slides[i].count - (halves - 1), by_patch[1 + i], 0});
    depth.push_back({c.slides[i].size, by_patch[rank + 2 + i], halves * run * tap});
    columns.push_back({run, 0, -tap});
    first_tap += (run - 1) * tap;
    order = joined({order, {rank + 2 + i, 1 + i, 2 * rank + 2 + i}});
  }
  depth.push_back({c.inputs, by_patch[rank + 1], by_filter[2]});
  columns.push_back({c.outputs, 0, by_filter[1]});

  Tensor left = matrices(r, std::move(patches), {batch, rows, depth}, &Axis::patch_stride, 0);
  Tensor right = matrices(r, std::move(filters), {batch, depth, columns}, &Axis::filter_stride, first_tap);
  Shape axes;
  for (const Dimension& dimension : {batch, rows, columns}) {
    for (const Axis& axis : dimension) axes.push_back(axis.extent);
  }
  const Strides dense = contiguous_strides(axes);
  View result;
  for (const int axis : order) {
    result.shape.push_back(axes[axis]);
    result.strides.push_back(dense[axis]);
  }
  return r.reshape(r.view(r.matmul(std::move(left), std::move(right)), result), plain.result_shape());
}

// With one input channel to a group, a matmul's tiles would be nearly empty, and memory sets the pace anyway.
Tensor as_weighted_sum(const Recorder& r, Tensor x, Tensor filters, const Convolution& c) {
  const int rank = c.rank();
  const DType wide = is_half(x.dtype()) ? f32 : x.dtype();
  Tensor patches = windows(r, std::move(x), 2, c.slides, 0);
  Shape repeated = patches.shape();
  repeated.insert(repeated.begin() + 2, 1);
  patches = r.reshape(std::move(patches), repeated);
  repeated[2] = c.outputs;
  patches = r.reshape(r.broadcast(std::move(patches), repeated), c.with(c.result_shape(), &Slide::size));

  Shape per_channel = {c.groups * c.outputs};
  per_channel.resize(1 + rank, 1);
  filters = r.cast(r.reshape(std::move(filters), c.with(per_channel, &Slide::size)), wide);
  Tensor terms = r.apply(Op::kMultiply, r.cast(std::move(patches), wide), std::move(filters));
  return r.reduce(Op::kSum, std::move(terms), axis_range(rank + 2, 2 * rank + 2), false);
}

}  // namespace

Tensor record_convolution(const Recorder& r, const Convolution& c, Direction direction, Tensor x, Tensor weight,
                          Tensor bias) {
  const DType dtype = x.dtype();
  const auto contract = c.inputs == 1 && c.groups > 1 ? as_weighted_sum : as_matmul;
  Tensor result = contract(r, std::move(x), as_filters(r, std::move(weight), c, direction), c);
  if (bias.defined()) {
    Shape per_channel = bias.shape();
    per_channel.resize(1 + c.rank(), 1);
    Tensor shift = r.reshape(r.cast(std::move(bias), result.dtype()), per_channel);
    result = r.apply(Op::kAdd, std::move(result), std::move(shift));
  }
  return r.cast(std::move(result), dtype);
}

}  // namespace sinter
