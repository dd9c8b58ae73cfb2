// The residual networks of He et al., with the stride on a block's first 3x3 convolution, as in torchvision and timm.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "sinter/tensor.h"

namespace classify {

/// The size of a network.
struct ResNetConfig {
  /// Whether a block is 1x1, 3x3 and 1x1 convolutions, or else two 3x3.
  bool bottleneck = false;
  /// The blocks at each of the four resolutions.
  std::array<int, 4> depths{};
  std::int64_t classes = 1000;
};

inline constexpr ResNetConfig kResNet18 = {false, {2, 2, 2, 2}};
inline constexpr ResNetConfig kResNet50 = {true, {3, 4, 6, 3}};

/// A tensor that a network needs, under the name that torchvision and timm give it.
struct Parameter {
  std::string name;
  sinter::Shape shape;
};

/// A network's structure. It holds no tensors.
class ResNet {
 public:
  /// A convolution, padded by half its kernel, and a batch norm.
  struct Layer {
    /// The index of its weight among the parameters. The norm's mean, variance, weight and bias follow.
    std::size_t first = 0;
    std::int64_t stride = 1;
  };
  /// Layers whose result is added to their input, or to its projection by `shortcut`.
  struct Block {
    std::vector<Layer> path;
    std::optional<Layer> shortcut;
  };

  explicit ResNet(const ResNetConfig& config);

  /// The last two are the classifier's weight and bias.
  [[nodiscard]] const std::vector<Parameter>& parameters() const { return parameters_; }
  [[nodiscard]] const Layer& stem() const { return stem_; }
  [[nodiscard]] const std::vector<Block>& blocks() const { return blocks_; }

  /// Records the logits, (N, classes), of `images`, (N, 3, H, W). `weights` matches `parameters()`.
  [[nodiscard]] sinter::Tensor operator()(sinter::Tensor images, std::span<const sinter::Tensor> weights) const;

 private:
  Layer add_layer(const std::string& convolution, const std::string& norm, const sinter::Shape& shape,
                  std::int64_t stride);
  void add_block(const std::string& name, bool bottleneck, std::int64_t inputs, std::int64_t width,
                 std::int64_t stride);

  std::vector<Parameter> parameters_;
  Layer stem_;
  std::vector<Block> blocks_;
};

}  // namespace classify
