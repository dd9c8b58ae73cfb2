// The ops that cut a tensor into pieces along one axis. Each piece is a view.
#include <algorithm>
#include <utility>

#include "absl/strings/str_format.h"
#include "sinter/manipulation.h"
#include "tensor/ops/call.h"

namespace sinter {
namespace {

// A fill or a broadcast may have a huge extent at no cost, but this many handles take gigabytes of the host's memory.
constexpr std::int64_t kMostPieces = std::int64_t{1} << 24;

std::int64_t divide_up(std::int64_t a, std::int64_t b) { return a == 0 ? 0 : (a - 1) / b + 1; }

// `count` sizes that add up to `extent`, all but the last being `size`.
Shape even_sizes(const Call& call, std::int64_t extent, std::int64_t size, std::int64_t count) {
  if (count > kMostPieces) {
    call.fail(ErrorCode::kInvalidArgument,
              absl::StrFormat("there would be %d pieces, and the most is %d", count, kMostPieces));
  }
  Shape sizes;
  for (std::int64_t i = 0; i < count; ++i) sizes.push_back(std::min(size, extent - i * size));
  return sizes;
}

std::vector<Tensor> cut(const Recorder& r, Tensor&& given, const Shape& sizes, int axis, bool drops_axis = false) {
  const Tensor x = std::move(given);
  View view{x.shape(), contiguous_strides(x.shape())};
  const std::int64_t stride = view.strides[axis];
  if (drops_axis) {
    view.shape.erase(view.shape.begin() + axis);
    view.strides.erase(view.strides.begin() + axis);
  }
  std::vector<Tensor> pieces;
  pieces.reserve(sizes.size());
  for (const std::int64_t size : sizes) {
    if (!drops_axis) view.shape[axis] = size;
    pieces.push_back(r.view(x, view));
    view.offset += size * stride;
  }
  return pieces;
}

}  // namespace

std::vector<Tensor> split(Tensor x, std::int64_t size, Axis given_axis, Location location) {
  const Call call("split", location, {&x});
  const int axis = call.axis(given_axis, x.ndim());
  const std::int64_t extent = x.shape()[axis];
  if (size < 0 || (size == 0 && extent != 0)) {
    call.fail(ErrorCode::kInvalidArgument, absl::StrFormat("the size (%d) must be positive", size));
  }
  const Shape sizes = even_sizes(call, extent, size, std::max<std::int64_t>(divide_up(extent, size), 1));
  return cut(call.primitive(), std::move(x), sizes, axis);
}

std::vector<Tensor> split(Tensor x, const Shape& sizes, Axis given_axis, Location location) {
  const Call call("split", location, {&x});
  const int axis = call.axis(given_axis, x.ndim());
  const std::int64_t extent = x.shape()[axis];
  std::int64_t left = extent;
  for (const std::int64_t size : sizes) {
    if (size < 0) call.fail(ErrorCode::kInvalidArgument, "the sizes " + to_string(sizes) + " must not be negative");
    if (left >= 0) left -= size;
  }
  if (left != 0) {
    call.fail(ErrorCode::kShapeMismatch, absl::StrFormat("the sizes %s do not add up to %d, the extent of axis %d",
                                                         to_string(sizes), extent, axis));
  }
  return cut(call.primitive(), std::move(x), sizes, axis);
}

std::vector<Tensor> chunk(Tensor x, std::int64_t chunks, Axis given_axis, Location location) {
  const Call call("chunk", location, {&x});
  const int axis = call.axis(given_axis, x.ndim());
  if (chunks < 1) {
    call.fail(ErrorCode::kInvalidArgument, absl::StrFormat("the number of chunks (%d) must be positive", chunks));
  }
  const std::int64_t extent = x.shape()[axis];
  const std::int64_t size = divide_up(extent, chunks);
  const Shape sizes = even_sizes(call, extent, size, extent == 0 ? chunks : divide_up(extent, size));
  return cut(call.primitive(), std::move(x), sizes, axis);
}

std::vector<Tensor> unstack(Tensor x, Axis given_axis, Location location) {
  const Call call("unstack", location, {&x});
  const int axis = call.axis(given_axis, x.ndim());
  const Shape sizes = even_sizes(call, x.shape()[axis], 1, x.shape()[axis]);
  return cut(call.primitive(), std::move(x), sizes, axis, /*drops_axis=*/true);
}

}  // namespace sinter
