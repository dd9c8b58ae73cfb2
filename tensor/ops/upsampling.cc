// Resizing takes elements at positions that the kernel computes, in the float arithmetic that PyTorch uses for them.
#include "sinter/upsampling.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "tensor/ops/promotion.h"
#include "tensor/ops/window.h"

namespace sinter {
namespace {

// The change of size along one axis.
struct Resize {
  [[nodiscard]] bool is_whole_multiple() const {
    return to % from == 0 && step == static_cast<double>(from) / static_cast<double>(to);
  }

  [[nodiscard]] std::int64_t factor() const { return to / from; }

  int axis = 0;
  std::int64_t from = 1;
  std::int64_t to = 1;
  // How far apart neighbours of the result lie in the input.
  double step = 1;
};

using Resizes = SmallVector<Resize, 2>;

Resize scaled(const Call& call, int axis, std::int64_t extent, double factor) {
  const double size = std::floor(static_cast<double>(extent) * factor);
  if (std::isnan(size) || size < 1 || size > kMaxSetting) {
    call.fail(ErrorCode::kInvalidArgument,
              absl::StrFormat("scale_factor (%g) must give a size from 1 to %d", factor, kMaxSetting));
  }
  return {axis, extent, static_cast<std::int64_t>(size), 1 / factor};
}

Resizes find_resizes(const Call& call, const Tensor& x, int rank, const UpsampleSize& to) {
  const int first = first_spatial_axis(call, x, rank);
  if (to.size.has_value() == to.scale_factor.has_value()) {
    call.fail(ErrorCode::kInvalidArgument, "needs either a size or a scale_factor, as in {.size = {7, 9}}");
  }
  if (to.size) check_setting(call, "size", *to.size, rank, 1);
  if (to.scale_factor) check_count(call, "scale_factor", *to.scale_factor, rank);
  Resizes resizes;
  Shape shape = x.shape();
  for (int i = 0; i < rank; ++i) {
    const int axis = first + i;
    if (to.size) {
      const std::int64_t size = (*to.size)[i];
      resizes.push_back({axis, shape[axis], size, static_cast<double>(shape[axis]) / static_cast<double>(size)});
    } else if (to.scale_factor) {
      resizes.push_back(scaled(call, axis, shape[axis], (*to.scale_factor)[i]));
    }
    shape[axis] = resizes.back().to;
    call.check_shape(shape);
  }
  return resizes;
}

// PyTorch copies an image whose size stays, whatever the scale.
bool keeps_size(const Resizes& resizes) {
  return std::ranges::all_of(resizes, [](const Resize& resize) { return resize.to == resize.from; });
}

// The element in which each position falls. None is negative.
Tensor index_at(const Recorder& r, Tensor position, const Resize& resize) {
  return r.apply(Op::kMinimum, r.cast(std::move(position), i64), argument(resize.from - 1));
}

// Repeats the elements along each axis that grows by a whole factor, through one broadcast.
Tensor repeat(const Recorder& r, Tensor x, const Resizes& resizes) {
  View view{x.shape(), contiguous_strides(x.shape())};
  Shape shape = x.shape();
  for (int added = 0; const Resize& resize : resizes) {
    if (!resize.is_whole_multiple()) continue;
    const int place = resize.axis + ++added;
    view.shape.insert(view.shape.begin() + place, resize.factor());
    view.strides.insert(view.strides.begin() + place, 0);
    shape[resize.axis] = resize.to;
  }
  return r.reshape(r.view(std::move(x), view), shape);
}

Tensor upsample_nearest(std::string_view name, int rank, Tensor x, const UpsampleSize& to, Location location) {
  const Call call(name, location, {&x});
  const Resizes resizes = find_resizes(call, x, rank, to);
  if (rank == 2 && keeps_size(resizes)) return x;
  const Recorder r = call.composition();
  for (const Resize& resize : resizes) {
    if (resize.is_whole_multiple()) continue;
    Tensor position = r.apply(Op::kMultiply, r.cast(r.iota({resize.to}), f32), argument(resize.step));
    x = r.take(std::move(x), index_at(r, std::move(position), resize), resize.axis);
  }
  return repeat(r, std::move(x), resizes);
}

// For each element of the result along one axis, its two neighbours in the input, and the share of the later one.
struct Neighbours {
  Tensor earlier;
  Tensor later;
  Tensor share;
};

Neighbours find_neighbours(const Recorder& r, const Resize& resize, bool align_corners, DType dtype) {
  Tensor position = r.cast(r.iota({resize.to}), dtype);
  if (align_corners) {
    const double step = resize.to == 1 ? 0 : static_cast<double>(resize.from - 1) / static_cast<double>(resize.to - 1);
    position = r.apply(Op::kMultiply, std::move(position), argument(step));
  } else {
    position = r.apply(Op::kMultiply, r.apply(Op::kAdd, std::move(position), literal(0.5)), argument(resize.step));
    position = r.apply(Op::kMaximum, r.apply(Op::kSubtract, std::move(position), literal(0.5)), literal(0));
  }
  const Tensor floor = r.apply(Op::kFloor, position);
  return {.earlier = index_at(r, floor, resize),
          .later = index_at(r, r.apply(Op::kAdd, floor, literal(1)), resize),
          .share = r.apply(Op::kSubtract, position, floor)};
}

Tensor blend(const Recorder& r, Tensor earlier, Tensor later, const Tensor& share) {
  Tensor first =
      r.apply(Op::kMultiply, r.cast(std::move(earlier), share.dtype()), r.apply(Op::kSubtract, literal(1), share));
  return r.apply(Op::kAdd, std::move(first), r.apply(Op::kMultiply, r.cast(std::move(later), share.dtype()), share));
}

// `corner(row, column)` is each element's earlier (0) or later (1) neighbour along the two axes.
Tensor blend_corners(const Recorder& r, const auto& corner, const Tensor& row_shares, const Tensor& column_shares) {
  const auto along_row = [&](int row) {
    Tensor left = corner(row, 0);
    return blend(r, std::move(left), corner(row, 1), column_shares);
  };
  Tensor upper = along_row(0);
  return blend(r, std::move(upper), along_row(1), r.reshape(row_shares, {row_shares.size(), 1}));
}

Tensor interpolate_by_takes(const Recorder& r, const Tensor& x, const Resizes& resizes, bool align_corners,
                            DType wide) {
  const Neighbours rows = find_neighbours(r, resizes[0], align_corners, wide);
  const Neighbours columns = find_neighbours(r, resizes[1], align_corners, wide);
  const auto corner = [&](int row, int column) {
    Tensor line = r.take(x, row == 0 ? rows.earlier : rows.later, resizes[0].axis);
    return r.take(std::move(line), column == 0 ? columns.earlier : columns.later, resizes[1].axis);
  };
  return blend_corners(r, corner, rows.share, columns.share);
}

// With a whole factor f, element i lies between elements (i + lead) / f and the next of the input padded by one.
std::int64_t lead(const Resize& resize) { return (resize.factor() + 1) / 2; }

// The shares of the later neighbours. At either end, the padding gets none.
Tensor periodic_shares(const Recorder& r, const Resize& resize, DType dtype) {
  const std::int64_t factor = resize.factor();
  const Tensor shifted = r.apply(Op::kAdd, r.iota({resize.to}), argument(lead(resize)));
  Tensor phase = r.apply(Op::kAdd, r.cast(r.apply(Op::kRemainder, shifted, argument(factor)), dtype),
                         argument(factor % 2 == 0 ? 0.5 : 0));
  Tensor share = r.apply(Op::kDivide, std::move(phase), argument(factor));
  share = r.select(r.apply(Op::kLess, shifted, argument(resize.to)), std::move(share), literal(0));
  return r.select(r.apply(Op::kLess, shifted, argument(factor)), literal(1), std::move(share));
}

// The neighbours are views, so a kernel knows that adjacent results have them in common.
Tensor interpolate_by_views(const Recorder& r, Tensor x, const Resizes& resizes, DType wide) {
  Shape shape = x.shape();
  Resizes padded;
  for (const Resize& resize : resizes) {
    x = pad_axis(r, std::move(x), resize.axis, 1, 1, 0);
    padded.push_back({resize.axis, resize.from + 2, (resize.from + 2) * resize.factor(), resize.step});
    shape[resize.axis] = resize.to;
  }
  const Tensor repeated = repeat(r, std::move(x), padded);
  const auto corner = [&](int row, int column) {
    View view{shape, contiguous_strides(repeated.shape())};
    for (const auto& [resize, later] : {std::pair(resizes[0], row), std::pair(resizes[1], column)}) {
      view.offset += (lead(resize) + later * resize.factor()) * view.strides[resize.axis];
    }
    return r.view(repeated, view);
  };
  const Tensor row_shares = periodic_shares(r, resizes[0], wide);
  return blend_corners(r, corner, row_shares, periodic_shares(r, resizes[1], wide));
}

}  // namespace

Tensor upsample_nearest1d(Tensor x, const UpsampleSize& to, Location location) {
  return upsample_nearest("upsample_nearest1d", 1, std::move(x), to, location);
}

Tensor upsample_nearest2d(Tensor x, const UpsampleSize& to, Location location) {
  return upsample_nearest("upsample_nearest2d", 2, std::move(x), to, location);
}

Tensor upsample_bilinear2d(Tensor x, const UpsampleSize& to, Flag align_corners, Location location) {
  const Call call("upsample_bilinear2d", location, {&x});
  const Resizes resizes = find_resizes(call, x, 2, to);
  const DType dtype = floating_type(x.dtype());
  const DType wide = working_type(dtype);
  const Recorder r = call.composition();
  if (keeps_size(resizes)) return r.cast(std::move(x), dtype);
  const bool is_periodic = !align_corners && std::ranges::all_of(resizes, &Resize::is_whole_multiple);
  return r.cast(is_periodic ? interpolate_by_views(r, std::move(x), resizes, wide)
                            : interpolate_by_takes(r, x, resizes, align_corners, wide),
                dtype);
}

}  // namespace sinter
