#include "bench/vision_reference.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <set>
#include <vector>

namespace bench::reference {
namespace {

using Index = std::int64_t;

// A square image, with each pixel's channels together. A whole network in double would take too long.
struct Image {
  Image(Index length, Index depth) : side(length), channels(depth), values(length * length * depth) {}

  [[nodiscard]] bool has(Index y, Index x) const { return y >= 0 && y < side && x >= 0 && x < side; }
  [[nodiscard]] const float* at(Index y, Index x) const { return &values[(y * side + x) * channels]; }
  float* at(Index y, Index x) { return &values[(y * side + x) * channels]; }

  Index side;
  Index channels;
  std::vector<float> values;
};

// The image whose value at (y, x, channel) is given by `formula`.
template <typename Formula>
Image draw(Index side, Index channels, Formula formula) {
  Image image(side, channels);
  for (Index pixel = 0; pixel < side * side; ++pixel) {
    for (Index c = 0; c < channels; ++c) {
      image.values[pixel * channels + c] = static_cast<float>(formula(pixel / side, pixel % side, c));
    }
  }
  return image;
}

// Run number `index` of `channels` planes, in a tensor of square planes.
Image read_image(const HostTensor& planes, Index index, Index channels) {
  const Index side = planes.columns();
  return draw(side, channels,
              [&](Index y, Index x, Index c) { return planes[((index * channels + c) * side + y) * side + x]; });
}

void expect_image(Check& check, Index index, const Image& image) {
  const Index pixels = image.side * image.side;
  Values planes(image.values.size());
  for (Index i = 0; i < std::ssize(image.values); ++i) {
    planes[i] = image.values[i % pixels * image.channels + i / pixels];
  }
  check.expect_row(0, index, planes);
}

// Compares `compute(plane, number)` with the output, for a sample of the input's planes.
template <typename Compute>
void expect_planes(Check& check, Compute compute) {
  const HostTensor& x = check.input(0);
  for (const Index plane : sample(x.shape()[0] * x.shape()[1])) {
    expect_image(check, plane, compute(read_image(x, plane, 1), plane));
  }
}

std::set<Index> first_and_last(const HostTensor& images) { return {0, images.shape()[0] - 1}; }

// A convolution works on this many output channels at a time, whose sums stay in vector registers.
constexpr Index kLanes = 32;
using Lanes = std::array<float, kLanes>;

// `count` filters from number `first` on, side by side, for each tap and then each channel.
std::vector<Lanes> read_filters(const HostTensor& weight, Index first, Index count) {
  const Index channels = weight.shape()[1];
  const Index taps = weight.columns() * weight.columns();
  std::vector<Lanes> filters(taps * channels);
  Index position = first * channels * taps;
  for (Index lane = 0; lane < count; ++lane) {
    for (Index c = 0; c < channels; ++c) {
      for (Index tap = 0; tap < taps; ++tap) filters[tap * channels + c][lane] = static_cast<float>(weight[position++]);
    }
  }
  return filters;
}

// The filters' products with the window of `size` whose first pixel is (top, left).
Lanes apply_filters(const Image& in, const std::vector<Lanes>& filters, Index size, Index top, Index left) {
  Lanes sums{};
  for (Index tap = 0; tap < size * size; ++tap) {
    if (!in.has(top + tap / size, left + tap % size)) continue;
    const float* pixel = in.at(top + tap / size, left + tap % size);
    for (Index c = 0; c < in.channels; ++c) {
      for (Index lane = 0; lane < kLanes; ++lane) sums[lane] += pixel[c] * filters[tap * in.channels + c][lane];
    }
  }
  return sums;
}

// With `outputs` filters from number `first` on, padded by half their size.
Image convolve(const Image& in, const HostTensor& weight, Index stride, Index first, Index outputs) {
  const Index size = weight.columns();
  Image out((in.side - 1) / stride + 1, outputs);
  for (Index done = 0; done < outputs; done += kLanes) {
    const Index count = std::min(kLanes, outputs - done);
    const std::vector<Lanes> filters = read_filters(weight, first + done, count);
    for (Index y = 0; y < out.side; ++y) {
      for (Index x = 0; x < out.side; ++x) {
        const Lanes sums = apply_filters(in, filters, size, y * stride - size / 2, x * stride - size / 2);
        std::copy_n(sums.begin(), count, out.at(y, x) + done);
      }
    }
  }
  return out;
}

Image convolve(const Image& in, const HostTensor& weight, Index stride = 1) {
  return convolve(in, weight, stride, 0, weight.shape()[0]);
}

// Over windows of `size`, two apart. Those of size 3 are padded by 1.
Image halve_by_maximum(const Image& in, Index size) {
  const Index padding = (size - 1) / 2;
  return draw((in.side + 2 * padding - size) / 2 + 1, in.channels, [&](Index row, Index column, Index c) {
    float greatest = -std::numeric_limits<float>::infinity();
    for (Index tap = 0; tap < size * size; ++tap) {
      const Index y = 2 * row + tap / size - padding;
      const Index x = 2 * column + tap % size - padding;
      if (in.has(y, x)) greatest = std::max(greatest, in.at(y, x)[c]);
    }
    return greatest;
  });
}

Image relu(Image image) {
  for (float& value : image.values) value = std::max(value, 0.F);
  return image;
}

Image add(const Image& a, const Image& b) {
  return draw(a.side, a.channels, [&](Index y, Index x, Index c) { return a.at(y, x)[c] + b.at(y, x)[c]; });
}

Image scale_and_shift(const Image& in, const Values& scale, const Values& shift) {
  return draw(in.side, in.channels, [&](Index y, Index x, Index c) { return in.at(y, x)[c] * scale[c] + shift[c]; });
}

Values whole(const HostTensor& x) { return x[sequence(0, x.size())]; }

Image run_layer(const Check& check, const classify::ResNet::Layer& layer, const Image& in) {
  const auto parameter = [&](std::size_t offset) -> const HostTensor& { return check.input(1 + layer.first + offset); };
  const Values scale = whole(parameter(3)) / std::sqrt(whole(parameter(2)) + 1e-5);
  return scale_and_shift(convolve(in, parameter(0), layer.stride), scale,
                         whole(parameter(4)) - whole(parameter(1)) * scale);
}

}  // namespace

const classify::ResNet& resnet50_structure() {
  static const classify::ResNet net(classify::kResNet50);
  return net;
}

void conv_block(Check& check) {
  for (const Index index : first_and_last(check.input(0))) {
    const Image x = read_image(check.input(0), index, check.input(0).shape()[1]);
    const Image h = relu(scale_and_shift(convolve(x, check.input(1)), whole(check.input(3)), whole(check.input(4))));
    expect_image(check, index, halve_by_maximum(relu(add(convolve(h, check.input(2)), x)), 2));
  }
}

void resnet50(Check& check) {
  // Unfused, some 125 roundings lie on the longest path. They are independent, so they add as the root of their count.
  check.allow_bf16_roundings(11);
  const classify::ResNet& net = resnet50_structure();
  const HostTensor& classifier = check.input(check.input_count() - 2);
  for (const Index index : first_and_last(check.input(0))) {
    Image x = halve_by_maximum(relu(run_layer(check, net.stem(), read_image(check.input(0), index, 3))), 3);
    for (const classify::ResNet::Block& block : net.blocks()) {
      Image h = run_layer(check, block.path[0], x);
      for (std::size_t i = 1; i < block.path.size(); ++i) h = run_layer(check, block.path[i], relu(h));
      x = relu(add(h, block.shortcut ? run_layer(check, *block.shortcut, x) : x));
    }
    Values features(x.channels);
    for (Index i = 0; i < std::ssize(x.values); ++i) features[i % x.channels] += x.values[i];
    features /= static_cast<double>(x.side * x.side);
    Values logits = whole(check.input(check.input_count() - 1));
    for (Index i = 0; i < classifier.rows(); ++i) logits[i] += (features * classifier.row(i)).sum();
    check.expect_row(0, index, logits);
  }
}

void max_pool(Check& check) {
  expect_planes(check, [](const Image& in, Index) { return halve_by_maximum(in, 3); });
}

void avg_pool(Check& check) {
  expect_planes(check, [](const Image& in, Index) {
    return draw(in.side / 2, 1, [&](Index y, Index x, Index) {
      const float* upper = in.at(2 * y, 2 * x);
      const float* lower = in.at(2 * y + 1, 2 * x);
      return (upper[0] + upper[1] + lower[0] + lower[1]) / 4;
    });
  });
}

void upsample_nearest(Check& check) {
  expect_planes(check, [](const Image& in, Index) {
    return draw(2 * in.side, 1, [&](Index y, Index x, Index) { return *in.at(y / 2, x / 2); });
  });
}

void upsample_bilinear(Check& check) {
  expect_planes(check, [](const Image& in, Index) {
    // A new pixel lies a quarter of the way from the old one that it is in to the next one on its side.
    const auto next = [&](Index i) { return std::clamp<Index>(i / 2 + (i % 2 == 0 ? -1 : 1), 0, in.side - 1); };
    return draw(2 * in.side, 1, [&](Index y, Index x, Index) {
      const auto along = [&](Index row) { return 0.75 * *in.at(row, x / 2) + 0.25 * *in.at(row, next(x)); };
      return 0.75 * along(y / 2) + 0.25 * along(next(y));
    });
  });
}

void depthwise_conv(Check& check) {
  const HostTensor& weight = check.input(1);
  expect_planes(check,
                [&](const Image& in, Index plane) { return convolve(in, weight, 1, plane % weight.shape()[0], 1); });
}

void embedding(Check& check) {
  const HostTensor& labels = check.input(1);
  for (const Index i : sample(labels.size())) check.expect_row(0, i, check.input(0).row(static_cast<Index>(labels[i])));
}

}  // namespace bench::reference
