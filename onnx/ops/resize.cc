// `Resize`, one axis after another. The host works out which elements each result takes, and their weights.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "onnx/ops/ops.h"

namespace sinter::onnx {
namespace {

// Of the tables for one axis.
constexpr double kMostTaps = 1 << 24;

enum Input : std::uint8_t { kData, kRegion, kScales, kSizes };

struct ResizedAxis {
  int number = 0;
  std::int64_t from = 0;
  std::int64_t to = 0;
  double scale = 1;
  /// Relative to it: that of an f32 if the model gives the scale, and far less if it gives the size.
  double scale_error = 0;
  /// `to`, before it is rounded.
  double length = 0;
  /// The region, as shares of the axis.
  double start = 0;
  double end = 1;
};

std::vector<long double> numbers_in(const Call& call, Input input, std::size_t count) {
  if (!call.has(input) || element_count(call.value(input).shape) == 0) return {};
  Call::require(std::cmp_equal(element_count(call.value(input).shape), count),
                "its roi, scales or sizes must fit its axes");
  return call.value(input).numbers();
}

class Resize {
 public:
  explicit Resize(const Call& call)
      : call_(call),
        mode_(call.choice("mode", {"nearest", "linear", "cubic"})),
        mapping_(call.choice("coordinate_transformation_mode",
                             {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric",
                              "tf_half_pixel_for_nn", "tf_crop_and_resize"})),
        rounding_(call.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})),
        crops_(mapping_ == "tf_crop_and_resize"),
        antialiases_(call.flag("antialias")),
        excludes_outside_(call.flag("exclude_outside")),
        cubic_slope_(call.real("cubic_coeff_a", -0.75)) {}

  [[nodiscard]] Tensor record() const {
    const Tensor x = call_[kData];
    std::vector<ResizedAxis> axes = find_axes(x.shape());
    std::erase_if(axes, [&](const ResizedAxis& axis) {
      return axis.to == axis.from && axis.scale == 1 && !crops_ && mapping_ != "tf_half_pixel_for_nn";
    });
    if (std::optional<Tensor> image = as_upsampling(x, axes)) return *image;
    Tensor y = mode_ == "nearest" ? x : astype(x, working_type(x.dtype()));
    for (const ResizedAxis& axis : axes) y = mode_ == "nearest" ? pick(y, axis) : blend(y, axis);
    for (std::size_t i = 0; crops_ && i < axes.size(); ++i) y = fill_outside(y, axes[i]);
    return astype(is_floating(x.dtype()) ? y : round(y), x.dtype());
  }

 private:
  [[nodiscard]] std::vector<ResizedAxis> find_axes(const Shape& shape) const {
    const std::vector<int> numbers = Call::places(call_.integers("axes"), static_cast<int>(shape.size()));
    const std::size_t count = numbers.size();
    const std::vector<long double> sizes = numbers_in(call_, kSizes, count);
    std::vector<long double> scales = numbers_in(call_, kScales, count);
    const std::vector<long double> region = crops_ ? numbers_in(call_, kRegion, 2 * count) : std::vector<long double>();
    Call::require(sizes.empty() != scales.empty(), "it must have either scales or sizes");
    for (std::size_t i = 0; i < sizes.size(); ++i) scales.push_back(sizes[i] / shape[numbers[i]]);
    const std::string_view policy = call_.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
    if (!sizes.empty() && policy != "stretch") {
      std::ranges::fill(scales, policy == "not_larger" ? std::ranges::min(scales) : std::ranges::max(scales));
    }
    std::vector<ResizedAxis> axes;
    for (std::size_t i = 0; i < count; ++i) {
      ResizedAxis axis{numbers[i], shape[numbers[i]], 0, static_cast<double>(scales[i]),
                       sizes.empty() ? 0x1p-24 : 0x1p-48};
      axis.length = static_cast<double>(sizes.empty() || policy != "stretch" ? scales[i] * axis.from : sizes[i]);
      Call::require(axis.scale > 0 && axis.length < kMostTaps, "its scales or sizes are out of range");
      // A scale is an f32, and so is its product with an extent: 0.6 of 5 is 3.
      axis.to = static_cast<std::int64_t>(sizes.empty() ? static_cast<float>(axis.length) : axis.length + 0.5);
      Call::require(axis.from > 0 || axis.to == 0, "an empty axis cannot grow");
      if (!region.empty()) {
        axis.start = static_cast<double>(region[i]);
        axis.end = static_cast<double>(region[count + i]);
      }
      Call::require(std::abs(axis.start) + std::abs(axis.end) < kMostTaps, "its roi is out of range");
      axes.push_back(axis);
    }
    return axes;
  }

  // Whole factors of an image, for which Sinter has kernels that read no tables.
  [[nodiscard]] std::optional<Tensor> as_upsampling(const Tensor& x, const std::vector<ResizedAxis>& axes) const {
    const auto is_whole = [](const ResizedAxis& axis) {
      return axis.number >= 2 && axis.scale == std::floor(axis.scale);
    };
    if (x.ndim() != 4 || !is_floating(x.dtype()) || axes.empty() || !std::ranges::all_of(axes, is_whole)) return {};
    Shape shape = x.shape();
    for (const ResizedAxis& axis : axes) shape[axis.number] = axis.to;
    const UpsampleSize to{.size = {shape[2], shape[3]}};
    if (mode_ == "nearest" && mapping_ == "asymmetric" && rounding_ == "floor") return upsample_nearest2d(x, to);
    const bool aligns_corners = mapping_ == "align_corners";
    if (mode_ != "linear" || (!aligns_corners && !mapping_.ends_with("half_pixel"))) return {};
    return upsample_bilinear2d(x, to, aligns_corners);
  }

  // Where element `i` of the result lies in the input.
  [[nodiscard]] double source_of(const ResizedAxis& axis, std::int64_t i) const {
    const auto at = static_cast<double>(i);
    const auto last = static_cast<double>(axis.from - 1);
    const double share = axis.length == 1 ? (crops_ ? 0.5 : 0) : at / (axis.length - 1);
    if (crops_) return (axis.start + (share * (axis.end - axis.start))) * last;
    if (mapping_ == "align_corners") return axis.length == 1 ? 0 : at * last / (axis.length - 1);
    if (mapping_ == "asymmetric") return at / axis.scale;
    if (mapping_ == "tf_half_pixel_for_nn") return (at + 0.5) / axis.scale;
    if (mapping_ == "pytorch_half_pixel" && axis.to == 1) return 0;
    const double shortfall = 1 - (static_cast<double>(axis.to) / axis.length);
    return ((at + 0.5) / axis.scale) - 0.5 + (mapping_ == "half_pixel_symmetric" ? (last + 1) / 2 * shortfall : 0);
  }

  [[nodiscard]] Tensor pick(const Tensor& x, const ResizedAxis& axis) const {
    Integers indices(axis.to);
    for (std::int64_t i = 0; i < axis.to; ++i) {
      // A scale such as 1.2 is rounded, which must not decide between two elements.
      const double rough = source_of(axis, i);
      const double tie = std::round(2 * rough) / 2;
      const double at = std::abs(rough - tie) <= (std::abs(rough) + 1) * axis.scale_error ? tie : rough;
      const double slack = rounding_.starts_with("round") ? 0.5 : 0;
      const bool goes_up = rounding_ == "ceil" || rounding_ == "round_prefer_floor";
      const double nearest = goes_up ? std::ceil(at - slack) : std::floor(at + slack);
      indices[i] = static_cast<std::int64_t>(std::clamp(nearest, 0.0, static_cast<double>(axis.from - 1)));
    }
    return take(x, call_.constant(indices), axis.number);
  }

  [[nodiscard]] double weight_at(double distance) const {
    const double d = std::abs(distance);
    const double a = cubic_slope_;
    if (mode_ == "linear") return std::max(0.0, 1 - d);
    if (d <= 1) return ((((a + 2) * d) - (a + 3)) * d * d) + 1;
    return d < 2 ? a * (d - 1) * (d - 2) * (d - 2) : 0;
  }

  [[nodiscard]] Tensor blend(const Tensor& x, const ResizedAxis& axis) const {
    const double narrowing = antialiases_ ? std::min(axis.scale, 1.0) : 1;
    const double reach = std::ceil((mode_ == "linear" ? 1 : 2) / narrowing);
    Call::require(reach * static_cast<double>(axis.to + 1) < kMostTaps, "its scales are out of range");
    const auto taps = static_cast<std::int64_t>(2 * reach);
    Integers indices;
    std::vector<double> weights;
    for (std::int64_t i = 0; i < axis.to; ++i) {
      const double at = source_of(axis, i);
      const auto first = static_cast<std::int64_t>(std::floor(at) - reach) + 1;
      for (std::int64_t index = first; index < first + taps; ++index) {
        indices.push_back(std::clamp<std::int64_t>(index, 0, axis.from - 1));
        const bool counts = !excludes_outside_ || index == indices.back();
        weights.push_back(counts ? weight_at((static_cast<double>(index) - at) * narrowing) : 0);
      }
      const std::span own = std::span(weights).last(taps);
      const double total = std::accumulate(own.begin(), own.end(), 0.0);
      for (double& weight : own) weight /= total;
    }
    Integers table(x.ndim() + 1 - axis.number, 1);
    table[0] = axis.to;
    table[1] = taps;
    const Tensor factors = x.dtype() == f64
                               ? tensor(weights, table, x.device())
                               : tensor(std::vector<float>(weights.begin(), weights.end()), table, x.device());
    return sum(take(x, reshape(call_.constant(indices), {axis.to, taps}), axis.number) * factors, axis.number + 1);
  }

  [[nodiscard]] Tensor fill_outside(const Tensor& y, const ResizedAxis& axis) const {
    std::vector<bool> is_inside;
    is_inside.reserve(axis.to);
    for (std::int64_t i = 0; i < axis.to; ++i) {
      is_inside.push_back(source_of(axis, i) >= 0 && source_of(axis, i) <= static_cast<double>(axis.from - 1));
    }
    const Tensor fill = astype(full({}, call_.real("extrapolation_value", 0), y.device()), y.dtype());
    return where(along(tensor(is_inside, {axis.to}, y.device()), axis.number, y.ndim()), y, fill);
  }

  const Call& call_;
  std::string_view mode_;
  std::string_view mapping_;
  std::string_view rounding_;
  bool crops_;
  bool antialiases_;
  bool excludes_outside_;
  double cubic_slope_;
};

Tensor resized(const Call& call) { return Resize(call).record(); }

}  // namespace

OpTable resize_ops() { return {{"Resize", one<resized>}}; }

}  // namespace sinter::onnx
