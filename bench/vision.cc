#include "bench/vision.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "bench/vision_reference.h"
#include "sinter/sinter.h"

namespace bench {
namespace {

namespace st = sinter;
using st::Tensor;

constexpr std::int64_t kLeastSide = 33;  // ResNet halves it five times, and still has more than one pixel.

Tensors conv_block(const Tensors& in) {
  const Tensor h = st::relu(st::conv2d(in[0], in[1], {}, {.padding = 1}) * in[3] + in[4]);
  return {st::max_pool2d(st::relu(st::conv2d(h, in[2], {}, {.padding = 1}) + in[0]), 2)};
}

Tensors resnet50(const Tensors& in) { return {reference::resnet50_structure()(in[0], std::span(in).subspan(1))}; }

Tensors max_pool(const Tensors& in) { return {st::max_pool2d(in[0], 3, {.stride = 2, .padding = 1})}; }

Tensors avg_pool(const Tensors& in) { return {st::avg_pool2d(in[0], 2)}; }

Tensors upsample_nearest(const Tensors& in) { return {st::upsample_nearest2d(in[0], {.scale_factor = 2})}; }

Tensors upsample_bilinear(const Tensors& in) { return {st::upsample_bilinear2d(in[0], {.scale_factor = 2})}; }

Tensors depthwise_conv(const Tensors& in) {
  return {st::conv2d(in[0], in[1], {}, {.padding = 1, .groups = in[0].shape()[1]})};
}

Tensors embedding(const Tensors& in) { return {st::take(in[0], in[1], 0)}; }

// Values of the sizes that a trained network has, so that the activations neither die out nor grow without bound.
Input random_parameter(const classify::Parameter& parameter) {
  const auto& [name, shape] = parameter;
  if (shape.size() > 1) {
    const std::int64_t terms = st::element_count(shape) / shape[0];
    return {shape, st::bf16, 1 / std::sqrt(static_cast<double>(terms))};
  }
  const bool is_factor = name.ends_with(".weight") || name.ends_with(".running_var");
  return {shape, st::bf16, 0.1, is_factor ? 1.0 : 0.0};
}

// The arithmetic of the convolutions and the classifier, for one image.
std::int64_t resnet_flops(const classify::ResNet& net, std::int64_t side) {
  const std::vector<classify::Parameter>& parameters = net.parameters();
  std::int64_t products = st::element_count(parameters[parameters.size() - 2].shape);
  const auto count = [&](const classify::ResNet::Layer& layer, std::int64_t before) {
    const std::int64_t after = (before - 1) / layer.stride + 1;
    products += after * after * st::element_count(parameters[layer.first].shape);
    return after;
  };
  side = (count(net.stem(), side) + 1) / 2;
  for (const classify::ResNet::Block& block : net.blocks()) {
    if (block.shortcut) count(*block.shortcut, side);
    for (const classify::ResNet::Layer& layer : block.path) side = count(layer, side);
  }
  return 2 * products;
}

Workload resnet_workload(std::string name, const Input& images) {
  const classify::ResNet& net = reference::resnet50_structure();
  std::vector<Input> inputs = {images};
  for (const classify::Parameter& parameter : net.parameters()) inputs.push_back(random_parameter(parameter));
  return {std::move(name), inputs, resnet50, reference::resnet50, images.shape[0] * resnet_flops(net, images.shape[2])};
}

}  // namespace

std::vector<Workload> vision_workloads(double scale) {
  const auto images = [&](std::int64_t batch, std::int64_t channels, std::int64_t side) -> Input {
    side = std::max(kLeastSide, scaled(side, std::sqrt(std::min(1.0, static_cast<double>(batch) * scale))));
    return {{scaled(batch, scale), channels, side, side}};
  };
  const Input block = images(128, 128, 56);
  const Input filters{{128, 128, 3, 3}, st::bf16, 0.02};
  const Input per_channel{{128, 1, 1}};
  // As many lookups as rows, so that the table's size is what they read.
  const std::int64_t rows = scaled(65536, scale);
  return {
      {"conv_block",
       {block, filters, filters, per_channel, per_channel},
       conv_block,
       reference::conv_block,
       4 * st::element_count(block.shape) * 128 * 9},
      resnet_workload("resnet50_b1", images(1, 3, 224)),
      resnet_workload("resnet50_b128", images(128, 3, 224)),
      {"max_pool", {images(256, 64, 112)}, max_pool, reference::max_pool},
      {"avg_pool", {images(256, 256, 56)}, avg_pool, reference::avg_pool},
      {"upsample_nearest", {images(64, 256, 56)}, upsample_nearest, reference::upsample_nearest},
      {"upsample_bilinear", {images(64, 256, 56)}, upsample_bilinear, reference::upsample_bilinear},
      {"depthwise_conv", {images(128, 256, 56), {{256, 1, 3, 3}}}, depthwise_conv, reference::depthwise_conv},
      {"embedding", {{{rows, 4096}}, {{rows}, st::i32, static_cast<double>(rows)}}, embedding, reference::embedding},
  };
}

}  // namespace bench
