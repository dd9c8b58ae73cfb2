// Scaling a picture along one axis and then the other, with a filter that widens as the picture shrinks.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "examples/classify/image.h"

namespace classify {
namespace {

// The weights with which a run of old pixels makes a new one.
struct Blend {
  std::int64_t first = 0;
  std::vector<double> weights;
};

// A triangle, or the Catmull-Rom cubic.
double filter(Interpolation interpolation, double distance) {
  const double x = std::abs(distance);
  if (interpolation == Interpolation::kBilinear) return std::max(1 - x, 0.0);
  if (x < 1) return (1.5 * x - 2.5) * x * x + 1;
  return x < 2 ? ((-0.5 * x + 2.5) * x - 4) * x + 2 : 0;
}

// The blends for the pixels that are kept along an axis of `extent` old ones.
std::vector<Blend> find_blends(std::int64_t extent, std::int64_t shorter_extent, const Framing& framing) {
  const std::int64_t resized = framing.shorter_side * extent / shorter_extent;
  const double margin = std::nearbyint(static_cast<double>(resized - framing.side) / 2);
  const double step = static_cast<double>(extent) / static_cast<double>(resized);
  const double stretch = std::max(step, 1.0);
  const double reach = stretch * (framing.interpolation == Interpolation::kBilinear ? 1 : 2);

  std::vector<Blend> blends;
  for (std::int64_t i = 0; i < framing.side; ++i) {
    const double centre = (margin + static_cast<double>(i) + 0.5) * step;
    Blend blend{.first = std::max<std::int64_t>(std::llround(centre - reach), 0)};
    for (std::int64_t old = blend.first; old < std::min<std::int64_t>(std::llround(centre + reach), extent); ++old) {
      blend.weights.push_back(filter(framing.interpolation, (static_cast<double>(old) + 0.5 - centre) / stretch));
    }
    const double total = std::reduce(blend.weights.begin(), blend.weights.end());
    for (double& weight : blend.weights) weight /= total;
    blends.push_back(blend);
  }
  return blends;
}

// Blends along each of the rows from `top` up to `bottom`. Those become the result's columns.
Image blend_and_transpose(const Image& image, std::int64_t top, std::int64_t bottom, const std::vector<Blend>& blends) {
  Image result{std::ssize(blends), bottom - top};
  for (const Blend& blend : blends) {
    for (std::int64_t row = top; row < bottom; ++row) {
      for (std::int64_t c = 0; c < kChannels; ++c) {
        double sum = 0;
        for (std::int64_t column = blend.first; const double weight : blend.weights) {
          sum += weight * image.pixels[(row * image.width + column++) * kChannels + c];
        }
        result.pixels.push_back(static_cast<std::uint8_t>(std::clamp(std::lround(sum), 0L, 255L)));
      }
    }
  }
  return result;
}

}  // namespace

Image resize_and_crop(const Image& image, const Framing& framing) {
  const std::int64_t shorter = std::min(image.height, image.width);
  std::vector<Blend> down = find_blends(image.height, shorter, framing);
  const std::int64_t top = down.front().first;
  const std::int64_t bottom = down.back().first + std::ssize(down.back().weights);
  for (Blend& blend : down) blend.first -= top;
  const Image narrowed = blend_and_transpose(image, top, bottom, find_blends(image.width, shorter, framing));
  return blend_and_transpose(narrowed, 0, framing.side, down);
}

}  // namespace classify
