#include "examples/classify/resnet.h"

#include <utility>

#include "sinter/sinter.h"

namespace classify {
namespace {

namespace st = sinter;
using st::Tensor;

constexpr std::int64_t kStemWidth = 64;
constexpr std::int64_t kExpansion = 4;  // A bottleneck's result has this many times the channels of its inside.

Tensor run(const ResNet::Layer& layer, Tensor x, std::span<const Tensor> weights) {
  const std::span<const Tensor> own = weights.subspan(layer.first);
  x = st::conv2d(std::move(x), own[0], {}, {.stride = layer.stride, .padding = own[0].shape().back() / 2});
  return st::batch_norm(std::move(x), own[1], own[2], own[3], own[4]);
}

Tensor run(const ResNet::Block& block, const Tensor& x, std::span<const Tensor> weights) {
  Tensor h = run(block.path.front(), x, weights);
  for (const ResNet::Layer& layer : std::span(block.path).subspan(1)) h = run(layer, st::relu(std::move(h)), weights);
  return st::relu(std::move(h) + (block.shortcut ? run(*block.shortcut, x, weights) : x));
}

}  // namespace

ResNet::ResNet(const ResNetConfig& config) : stem_(add_layer("conv1", "bn1", {kStemWidth, 3, 7, 7}, 2)) {
  std::int64_t channels = kStemWidth;
  for (std::size_t stage = 0; stage < config.depths.size(); ++stage) {
    const std::int64_t width = kStemWidth << stage;
    for (int index = 0; index < config.depths[stage]; ++index) {
      const std::string name = "layer" + std::to_string(stage + 1) + "." + std::to_string(index) + ".";
      add_block(name, config.bottleneck, channels, width, stage > 0 && index == 0 ? 2 : 1);
      channels = config.bottleneck ? kExpansion * width : width;
    }
  }
  parameters_.push_back({"fc.weight", {config.classes, channels}});
  parameters_.push_back({"fc.bias", {config.classes}});
}

ResNet::Layer ResNet::add_layer(const std::string& convolution, const std::string& norm, const st::Shape& shape,
                                std::int64_t stride) {
  const Layer layer{parameters_.size(), stride};
  parameters_.push_back({convolution + ".weight", shape});
  for (const char* part : {".running_mean", ".running_var", ".weight", ".bias"}) {
    parameters_.push_back({norm + part, {shape[0]}});
  }
  return layer;
}

void ResNet::add_block(const std::string& name, bool bottleneck, std::int64_t inputs, std::int64_t width,
                       std::int64_t stride) {
  Block& block = blocks_.emplace_back();
  std::int64_t channels = inputs;
  const auto extend = [&](std::int64_t outputs, std::int64_t kernel, std::int64_t step) {
    const std::string number = std::to_string(block.path.size() + 1);
    block.path.push_back(
        add_layer(name + "conv" + number, name + "bn" + number, {outputs, channels, kernel, kernel}, step));
    channels = outputs;
  };
  if (bottleneck) {
    extend(width, 1, 1);
    extend(width, 3, stride);
    extend(kExpansion * width, 1, 1);
  } else {
    extend(width, 3, stride);
    extend(width, 3, 1);
  }
  if (stride != 1 || channels != inputs) {
    block.shortcut = add_layer(name + "downsample.0", name + "downsample.1", {channels, inputs, 1, 1}, stride);
  }
}

Tensor ResNet::operator()(Tensor images, std::span<const Tensor> weights) const {
  if (weights.size() != parameters_.size()) {
    throw st::Error(st::ErrorCode::kInvalidArgument, "the network needs " + std::to_string(parameters_.size()) +
                                                         " tensors, and has " + std::to_string(weights.size()));
  }
  Tensor x = st::max_pool2d(st::relu(run(stem_, std::move(images), weights)), 3, {.stride = 2, .padding = 1});
  for (const Block& block : blocks_) x = run(block, x, weights);
  x = st::squeeze(st::adaptive_avg_pool2d(std::move(x), 1), {-2, -1});
  return st::linear(std::move(x), weights[weights.size() - 2], weights.back());
}

}  // namespace classify
