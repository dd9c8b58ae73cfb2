// Pooling is a reduction over a view of the input's windows.
#include "sinter/pooling.h"

#include <limits>
#include <numeric>
#include <utility>

#include "tensor/ops/promotion.h"
#include "tensor/ops/window.h"

namespace sinter {
namespace {

Slides find_slides(const Call& call, const Tensor& x, int rank, const Extents& kernel, const MaxPoolOptions& options) {
  const int first = first_spatial_axis(call, x, rank);
  const Extents stride = options.stride.value_or(kernel);
  check_setting(call, "kernel_size", kernel, rank, 1);
  check_setting(call, "stride", stride, rank, 1);
  check_setting(call, "padding", options.padding, rank, 0);
  check_setting(call, "dilation", options.dilation, rank, 1);
  Slides slides;
  for (int i = 0; i < rank; ++i) {
    Slide slide{kernel[i], stride[i], options.dilation[i], options.padding[i]};
    if (slide.padding > slide.size / 2) {
      call.fail(ErrorCode::kInvalidArgument,
                absl::StrFormat("padding (%d) must be at most half the kernel size (%d)", slide.padding, slide.size));
    }
    slide.count = count_windows(call, slide, x.shape()[first + i], options.ceil_mode);
    slides.push_back(slide);
  }
  slid_shape(call, x.shape(), slides);
  return slides;
}

// The axes that `windows` adds to a tensor of `ndim` axes.
AxisList window_axes(int ndim, const Slides& slides) {
  return axis_range(ndim, ndim + static_cast<int>(slides.size()));
}

// The sum of each window along the last axes, in the working dtype.
Tensor window_sums(const Recorder& r, Tensor x, const Slides& slides) {
  const int ndim = x.ndim();
  const DType wide = working_type(x.dtype());
  Tensor all = windows(r, std::move(x), ndim - static_cast<int>(slides.size()), slides, 0);
  return r.reduce(Op::kSum, r.cast(std::move(all), wide), window_axes(ndim, slides), false);
}

// The numbers from 0 to `count`, along the first of `ndim` axes.
Tensor positions(const Recorder& r, std::int64_t count, int ndim) {
  Shape shape = {count};
  shape.resize(ndim, 1);
  return r.iota(shape);
}

// How many elements of each window lie in an axis of `extent` or within `margin` of it, along the first of `ndim` axes.
Tensor counted_elements(const Recorder& r, const Slide& slide, std::int64_t extent, std::int64_t margin, int ndim,
                        DType dtype) {
  const Tensor start =
      r.apply(Op::kSubtract, r.apply(Op::kMultiply, positions(r, slide.count, ndim), literal(slide.stride)),
              literal(slide.padding));
  Tensor end = r.apply(Op::kMinimum, r.apply(Op::kAdd, start, literal(slide.size)), argument(extent + margin));
  return r.cast(r.apply(Op::kSubtract, std::move(end), r.apply(Op::kMaximum, start, literal(-margin))), dtype);
}

Tensor max_pool(std::string_view name, int rank, Tensor x, const Extents& kernel, const MaxPoolOptions& options,
                Location location) {
  const Call call(name, location, {&x});
  call.check_dtype(x.dtype(), DTypeSet::kNumeric);
  const Slides slides = find_slides(call, x, rank, kernel, options);
  const int ndim = x.ndim();
  const Recorder r = call.composition();
  // As an integer, minus infinity saturates to the least one.
  Tensor all = windows(r, std::move(x), ndim - rank, slides, -std::numeric_limits<long double>::infinity());
  return r.reduce(Op::kMax, std::move(all), window_axes(ndim, slides), false);
}

Tensor avg_pool(std::string_view name, int rank, Tensor x, const Extents& kernel, const AvgPoolOptions& options,
                Location location) {
  const Call call(name, location, {&x});
  const Slides slides = find_slides(
      call, x, rank, kernel, {.stride = options.stride, .padding = options.padding, .ceil_mode = options.ceil_mode});
  const Shape extents(x.shape().end() - rank, x.shape().end());
  const DType dtype = floating_type(x.dtype());
  const DType wide = working_type(dtype);

  const Recorder r = call.composition();
  Term divisor = literal(1);
  std::int64_t uncut = 1;  // The product of the sizes along the axes where every window counts in full.
  for (int i = 0; i < rank; ++i) {
    const Slide& slide = slides[i];
    const std::int64_t margin = options.count_include_pad ? slide.padding : 0;
    if (margin == slide.padding && slide.reach() <= extents[i] + 2 * margin) {
      uncut *= slide.size;
    } else {
      divisor =
          r.apply(Op::kMultiply, std::move(divisor), counted_elements(r, slide, extents[i], margin, rank - i, wide));
    }
  }
  divisor =
      divisor.tensor.defined() ? Term(r.apply(Op::kMultiply, std::move(divisor), literal(uncut))) : literal(uncut);
  return r.cast(r.apply(Op::kDivide, window_sums(r, std::move(x), slides), std::move(divisor)), dtype);
}

// Adaptive averages along one axis, whose bins may differ in size. Each is read as if it were the longest, and masked.
Tensor uneven_means(const Recorder& r, Tensor x, int axis, std::int64_t count) {
  const std::int64_t extent = x.shape()[axis];
  const DType wide = working_type(x.dtype());
  const std::int64_t longest = (extent + count - std::gcd(extent, count) + count - 1) / count;
  const int trailing = x.ndim() - axis - 1;

  const Tensor scaled = r.apply(Op::kMultiply, positions(r, count, trailing + 2), argument(extent));
  const Tensor start = r.apply(Op::kFloorDivide, scaled, argument(count));
  const Tensor end =
      r.apply(Op::kFloorDivide, r.apply(Op::kAdd, scaled, argument(extent + count - 1)), argument(count));
  const Tensor index = r.apply(Op::kAdd, start, positions(r, longest, trailing + 1));

  Shape binned = x.shape();
  binned[axis] = count;
  Shape shape = binned;
  binned.insert(binned.begin() + axis + 1, longest);
  Tensor within = r.reshape(r.apply(Op::kMinimum, index, argument(extent - 1)), {count * longest});
  Tensor bins = r.cast(r.reshape(r.take(std::move(x), std::move(within), axis), binned), wide);
  bins = r.select(r.broadcast(r.apply(Op::kLess, index, end), binned), std::move(bins), literal(0));
  Tensor sums = r.reduce(Op::kSum, std::move(bins), {axis + 1}, true);
  return r.reshape(r.apply(Op::kDivide, std::move(sums), r.cast(r.apply(Op::kSubtract, end, start), wide)), shape);
}

Tensor adaptive_avg_pool(std::string_view name, int rank, Tensor x, const Extents& size, Location location) {
  const Call call(name, location, {&x});
  const int first = first_spatial_axis(call, x, rank);
  check_setting(call, "output_size", size, rank, 1);
  Shape bound = x.shape();  // No tensor or index below is larger than this.
  Slides slides;
  std::int64_t even_size = 1;
  for (int i = 0; i < rank; ++i) {
    const std::int64_t extent = x.shape()[first + i];
    const std::int64_t step = extent % size[i] == 0 ? extent / size[i] : 1;
    slides.push_back({.size = step, .stride = step, .count = extent / step});
    even_size *= step;
    bound.push_back(size[i]);
  }
  call.check_shape(bound);
  const DType dtype = floating_type(x.dtype());

  const Recorder r = call.composition();
  if (even_size > 1) x = r.apply(Op::kDivide, window_sums(r, std::move(x), slides), argument(even_size));
  for (int i = 0; i < rank; ++i) {
    if (slides[i].count != size[i]) x = uneven_means(r, std::move(x), first + i, size[i]);
  }
  return r.cast(std::move(x), dtype);
}

}  // namespace

Tensor max_pool1d(Tensor x, Extents kernel_size, const MaxPoolOptions& options, Location location) {
  return max_pool("max_pool1d", 1, std::move(x), kernel_size, options, location);
}

Tensor max_pool2d(Tensor x, Extents kernel_size, const MaxPoolOptions& options, Location location) {
  return max_pool("max_pool2d", 2, std::move(x), kernel_size, options, location);
}

Tensor avg_pool1d(Tensor x, Extents kernel_size, const AvgPoolOptions& options, Location location) {
  return avg_pool("avg_pool1d", 1, std::move(x), kernel_size, options, location);
}

Tensor avg_pool2d(Tensor x, Extents kernel_size, const AvgPoolOptions& options, Location location) {
  return avg_pool("avg_pool2d", 2, std::move(x), kernel_size, options, location);
}

Tensor adaptive_avg_pool1d(Tensor x, Extents output_size, Location location) {
  return adaptive_avg_pool("adaptive_avg_pool1d", 1, std::move(x), output_size, location);
}

Tensor adaptive_avg_pool2d(Tensor x, Extents output_size, Location location) {
  return adaptive_avg_pool("adaptive_avg_pool2d", 2, std::move(x), output_size, location);
}

}  // namespace sinter
