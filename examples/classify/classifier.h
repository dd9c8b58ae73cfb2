// A trained ResNet, from a folder as timm publishes it: config.json and safetensors.
#pragma once

#include <array>
#include <filesystem>
#include <string>
#include <vector>

#include "examples/classify/image.h"
#include "examples/classify/resnet.h"
#include "sinter/tensor.h"

namespace classify {

/// For "resnet18" or "resnet50", the folder that scripts/fetch-model fills: SINTER_RESNET18_DIR or SINTER_RESNET50_DIR,
/// else models/NAME under the working folder if it is there, else in the source tree. Anything else is a folder itself.
std::filesystem::path model_folder(const std::string& model);

/// All that a model's folder says, but for its weights.
struct ModelSettings {
  ResNetConfig network;
  Framing framing;
  /// Of each channel, on a scale from 0 to 1.
  std::array<float, kChannels> mean{};
  std::array<float, kChannels> deviation{};
  /// The name of each class; empty if the folder has none.
  std::vector<std::string> labels;
};

/// Throws, naming the file and the setting, unless the folder describes a ResNet-18 or a ResNet-50.
ModelSettings read_settings(const std::filesystem::path& folder);

/// A class, and the probability that a picture shows it.
struct Guess {
  std::string label;
  float probability = 0;
};

/// A network with its weights, on the default device.
class Classifier {
 public:
  /// Throws as `read_settings` does, and if a weight is missing or has the wrong shape.
  explicit Classifier(const std::filesystem::path& folder, sinter::DType dtype = sinter::f32);

  [[nodiscard]] const ModelSettings& settings() const { return settings_; }

  /// Records the network's input, (1, 3, H, W), for a picture that has been resized and cropped.
  [[nodiscard]] sinter::Tensor normalize(const Image& square) const;
  /// Records the logits, (N, classes), of such inputs.
  [[nodiscard]] sinter::Tensor logits(const sinter::Tensor& inputs) const { return network_(inputs, weights_); }
  /// The `count` likeliest classes by the logits of one picture, the likeliest first.
  [[nodiscard]] std::vector<Guess> best_guesses(const sinter::Tensor& logits, std::int64_t count) const;

 private:
  ModelSettings settings_;
  ResNet network_;
  std::vector<sinter::Tensor> weights_;
};

}  // namespace classify
