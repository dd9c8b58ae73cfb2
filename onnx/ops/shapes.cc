// Ops that rearrange, cut and pad.
#include <algorithm>

#include "onnx/ops/ops.h"

namespace sinter::onnx {
namespace {

// No tensor has so many elements, and sums of a few such numbers do not overflow.
constexpr std::int64_t kFar = std::int64_t{1} << 60;

Tensor reshaped(const Call& call) {
  const Tensor x = call[0];
  Shape shape = call.integers_in(1);
  for (int axis = 0; axis < std::ssize(shape) && !call.flag("allowzero"); ++axis) {
    if (shape[axis] == 0) shape[axis] = x.shape()[Call::place(axis, x.ndim())];
  }
  return reshape(x, shape);
}

Tensor flattened(const Call& call) {
  const Tensor x = call[0];
  const int axis = call.integer("axis", 1) == x.ndim() ? x.ndim() : call.axis(x.ndim(), 1);
  return reshape(x, {extent_of(x.shape(), 0, axis), extent_of(x.shape(), axis, x.ndim())});
}

Tensor squeezed(const Call& call) {
  return call.has(1) || call.is_set("axes") ? squeeze(call[0], call.list(1, "axes")) : squeeze(call[0]);
}

Tensor unsqueezed(const Call& call) {
  Tensor x = call[0];
  const Integers axes = call.list(1, "axes");
  if (axes.empty()) return x;
  std::vector<int> places = Call::places(axes, x.ndim() + static_cast<int>(axes.size()));
  std::ranges::sort(places);
  for (const int place : places) x = expand_dims(x, place);
  return x;
}

Tensor transposed(const Call& call) {
  const Tensor x = call[0];
  Integers reversed;
  for (int axis = x.ndim(); axis-- > 0;) reversed.push_back(axis);
  return permute_dims(x, call.integers("perm", reversed));
}

Tensor expanded(const Call& call) {
  const Tensor x = call[0];
  Integers shape = call.integers_in(1);
  if (std::ssize(shape) < x.ndim()) shape.insert(shape.begin(), x.ndim() - shape.size(), 1);
  for (int back = 1; back <= x.ndim(); ++back) {
    if (std::int64_t& extent = shape[shape.size() - back]; extent == 1) extent = x.shape()[x.ndim() - back];
  }
  return broadcast_to(x, shape);
}

Tensor tiled(const Call& call) { return tile(call[0], call.integers_in(1)); }

Tensor joined(const Call& call) {
  Tensors parts;
  for (std::size_t i = 0; i < call.input_count(); ++i) parts.push_back(call[i]);
  return concat(std::move(parts), call.axis(call[0].ndim(), {}));
}

Tensors pieces(const Call& call) {
  const Tensor x = call[0];
  const int axis = call.axis(x.ndim(), 0);
  Integers sizes = call.list(1, "split");
  if (sizes.empty()) {
    const auto count = static_cast<std::int64_t>(call.output_count());
    for (std::int64_t left = x.shape()[axis]; std::ssize(sizes) < count; left -= sizes.back()) {
      sizes.push_back(std::min(left, (x.shape()[axis] + count - 1) / count));
    }
  }
  return split(x, sizes, axis);
}

Tensor sliced(const Call& call) {
  Tensor x = call[0];
  const Integers starts = call.integers_in(1);
  const Integers ends = call.integers_in(2);
  const Integers axes = call.has(3) ? call.integers_in(3) : Integers();
  const Integers steps = call.has(4) ? call.integers_in(4) : Integers(starts.size(), 1);
  Call::require(
      ends.size() == starts.size() && steps.size() == starts.size() && (axes.empty() || axes.size() == starts.size()),
      "its starts, ends, axes and steps must be as many");
  for (int i = 0; i < std::ssize(starts); ++i) {
    const int axis = Call::place(axes.empty() ? i : axes[i], x.ndim());
    // Unlike Python's, a backward slice that starts before the first element takes that one.
    const std::int64_t start = std::clamp(starts[i], -x.shape()[axis], kFar);
    x = slice(x, axis, start, std::clamp(ends[i], -kFar, kFar), std::clamp(steps[i], -kFar, kFar));
  }
  return x;
}

// Negative counts cut. Other modes than "constant" then take their elements from what is left.
Tensor pad_axis(Tensor x, int axis, std::int64_t before, std::int64_t after, std::string_view mode,
                const Tensor& fill) {
  Call::require(std::max(before, after) < kFar && std::min(before, after) > -kFar, "its pads are out of range");
  const std::int64_t zero = 0;
  if (before < 0 || after < 0) {
    x = slice(x, axis, std::max(-before, zero), std::max(zero, x.shape()[axis] + std::min(after, zero)));
  }
  before = std::max(before, zero);
  after = std::max(after, zero);
  if (before + after == 0) return x;
  const std::int64_t extent = x.shape()[axis];
  if (mode == "constant") {
    const auto margin = [&](std::int64_t count) {
      Shape shape = x.shape();
      shape[axis] = count;
      return broadcast_to(fill, shape);
    };
    return concat({margin(before), x, margin(after)}, axis);
  }
  Call::require(extent > 0, "an empty axis can only be padded with a constant");
  const Tensor places = arange(-before, extent + after, x.device());
  if (mode == "wrap") return take(x, remainder(places, extent), axis);
  if (mode == "edge" || extent == 1) return take(x, clip(places, 0, extent - 1), axis);
  return take(x, (extent - 1) - abs(remainder(places, 2 * (extent - 1)) - (extent - 1)), axis);
}

Tensor padded(const Call& call) {
  Tensor x = call[0];
  const Integers pads = call.integers_in(1);
  const std::vector<int> axes = Call::places(call.has(3) ? call.integers_in(3) : Integers(), x.ndim());
  Call::require(pads.size() == 2 * axes.size(), "it must have two pads for each axis");
  const std::string_view mode = call.choice("mode", {"constant", "reflect", "edge", "wrap"});
  const Tensor fill = call.has(2) && call[2].size() > 0 ? reshape(call[2], {}) : zeros({}, x.dtype(), x.device());
  for (std::size_t i = 0; i < axes.size(); ++i) x = pad_axis(x, axes[i], pads[i], pads[axes.size() + i], mode, fill);
  return x;
}

Tensor centred(const Call& call) {
  Tensor x = call[0];
  const Integers extents = call.integers_in(1);
  const std::vector<int> axes = Call::places(call.integers("axes"), x.ndim());
  Call::require(extents.size() == axes.size(), "it must have an extent for each axis");
  for (std::size_t i = 0; i < axes.size(); ++i) {
    Call::require(extents[i] >= 0, "an extent must not be negative");
    const std::int64_t change = extents[i] - x.shape()[axes[i]];
    x = pad_axis(x, axes[i], change / 2, change - (change / 2), "constant", zeros({}, x.dtype(), x.device()));
  }
  return x;
}

std::int64_t block_size(const Call& call) {
  const std::int64_t block = call.integer("blocksize");
  Call::require(block > 0 && block < (1 << 16), "its block size is out of range");
  return block;
}

bool has_channels_first(const Call& call) { return call.choice("mode", {"DCR", "CRD"}) == "CRD"; }

Tensor depth_to_space(const Call& call) {
  const Tensor x = call.ranked(0, 4, 4);
  const Shape& in = x.shape();
  const std::int64_t block = block_size(call);
  const std::int64_t depth = in[1] / (block * block);
  const Tensor moved = has_channels_first(call)
                           ? permute_dims(reshape(x, {in[0], depth, block, block, in[2], in[3]}), {0, 1, 4, 2, 5, 3})
                           : permute_dims(reshape(x, {in[0], block, block, depth, in[2], in[3]}), {0, 3, 4, 1, 5, 2});
  return reshape(moved, {in[0], depth, in[2] * block, in[3] * block});
}

Tensor space_to_depth(const Call& call) {
  const Tensor x = call.ranked(0, 4, 4);
  const Shape& in = x.shape();
  const std::int64_t block = block_size(call);
  const Tensor apart = reshape(x, {in[0], in[1], in[2] / block, block, in[3] / block, block});
  const Tensor moved = permute_dims(apart, has_channels_first(call) ? Axes{0, 1, 3, 5, 2, 4} : Axes{0, 3, 5, 1, 2, 4});
  return reshape(moved, {in[0], in[1] * block * block, in[2] / block, in[3] / block});
}

Tensor triangle(const Call& call) {
  const std::int64_t diagonal = call.has(1) ? std::clamp(call.integer_in(1), -kFar, kFar) : 0;
  return call.flag("upper", true) ? triu(call[0], diagonal) : tril(call[0], diagonal);
}

}  // namespace

OpTable shape_ops() {
  return {{"CenterCropPad", one<centred>},
          {"Concat", one<joined>},
          {"DepthToSpace", one<depth_to_space>},
          {"Expand", one<expanded>},
          {"Flatten", one<flattened>},
          {"Pad", one<padded>},
          {"Reshape", one<reshaped>},
          {"Slice", one<sliced>},
          {"SpaceToDepth", one<space_to_depth>},
          {"Split", pieces},
          {"Squeeze", one<squeezed>},
          {"Tile", one<tiled>},
          {"Transpose", one<transposed>},
          {"Trilu", one<triangle>},
          {"Unsqueeze", one<unsqueezed>}};
}

}  // namespace sinter::onnx
