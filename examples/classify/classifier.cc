#include "examples/classify/classifier.h"

#include <algorithm>
#include <map>

#include "examples/common/settings.h"
#include "examples/common/source_tree.h"
#include "examples/common/weights.h"
#include "sinter/sinter.h"

namespace classify {
namespace {

namespace fs = std::filesystem;
namespace st = sinter;
using common::Settings;

// Bounds on what a config.json may ask for, far beyond any published model's.
constexpr std::int64_t kMostClasses = 1 << 20;
constexpr std::int64_t kLongestSide = 4096;
constexpr double kLeastCrop = 0.1;

Framing read_framing(const Settings& training) {
  const auto size = training.checked<std::array<std::int64_t, 3>>(
      "input_size", "[3, N, N], with N from 1 to " + std::to_string(kLongestSide),
      [](const auto& s) { return s[0] == kChannels && s[1] == s[2] && s[1] >= 1 && s[1] <= kLongestSide; });
  const auto crop =
      training.checked<double>("crop_pct", "from 0.1 to 1", [](double c) { return c >= kLeastCrop && c <= 1; });
  training.require("crop_mode", "center");
  const bool is_bicubic = training.one_of("interpolation", {"bicubic", "bilinear"}) == "bicubic";
  return {.shorter_side = static_cast<std::int64_t>(static_cast<double>(size[1]) / crop),
          .side = size[1],
          .interpolation = is_bicubic ? Interpolation::kBicubic : Interpolation::kBilinear};
}

ModelSettings read_config(const Settings& config) {
  using PerChannel = std::array<float, kChannels>;
  ModelSettings settings;
  settings.network = config.one_of("architecture", {"resnet18", "resnet50"}) == "resnet18" ? kResNet18 : kResNet50;
  settings.network.classes = config.checked<std::int64_t>("num_classes", "from 1 to " + std::to_string(kMostClasses),
                                                          [](std::int64_t n) { return n >= 1 && n <= kMostClasses; });
  const Settings training = config.section("pretrained_cfg");
  settings.framing = read_framing(training);
  settings.mean = training.checked<PerChannel>("mean", "three numbers", [](const PerChannel&) { return true; });
  settings.deviation = training.checked<PerChannel>("std", "three positive numbers",
                                                    [](const PerChannel& all) { return std::ranges::min(all) > 0; });
  if (config.json().contains("label_names")) {
    settings.labels = config.checked<std::vector<std::string>>(
        "label_names", "a name for each class",
        [&](const auto& names) { return std::ssize(names) == settings.network.classes; });
  }
  return settings;
}

std::vector<std::string> read_labels(const Settings& file, std::int64_t classes) {
  const auto names = file.checked<std::map<std::string, std::string>>(
      "id2label", "a name for each of the model's " + std::to_string(classes) + " classes", [&](const auto& all) {
        for (std::int64_t i = 0; i < classes; ++i) {
          if (!all.contains(std::to_string(i))) return false;
        }
        return std::ssize(all) == classes;
      });
  std::vector<std::string> labels(classes);
  for (std::int64_t i = 0; i < classes; ++i) labels[i] = names.at(std::to_string(i));
  return labels;
}

std::vector<st::Tensor> load_weights(const fs::path& folder, const ResNet& network, st::DType dtype) {
  const common::Weights stored(folder);
  std::vector<st::Tensor> weights;
  for (const auto& [name, shape] : network.parameters()) weights.push_back(stored.load(name, shape, dtype));
  st::eval(weights);  // Only what is stored can have a repacked copy that lasts.
  return weights;
}

}  // namespace

fs::path model_folder(const std::string& model) {
  if (model != "resnet18" && model != "resnet50") return model;
  return common::find_in_tree("models/" + model, model == "resnet18" ? "SINTER_RESNET18_DIR" : "SINTER_RESNET50_DIR");
}

ModelSettings read_settings(const fs::path& folder) {
  common::check_fetched(folder, folder == model_folder("resnet18") ? "resnet18" : "resnet50");
  ModelSettings settings = read_config(Settings(folder / "config.json"));
  if (settings.labels.empty() && fs::exists(folder / "labels.json")) {
    settings.labels = read_labels(Settings(folder / "labels.json"), settings.network.classes);
  }
  return settings;
}

Classifier::Classifier(const fs::path& folder, st::DType dtype)
    : settings_(read_settings(folder)), network_(settings_.network), weights_(load_weights(folder, network_, dtype)) {}

st::Tensor Classifier::normalize(const Image& square) const {
  const st::Device device = weights_.front().device();
  const auto per_channel = [&](const std::array<float, kChannels>& values) {
    return st::tensor(std::vector(values.begin(), values.end()), {kChannels, 1, 1}, device);
  };
  const st::Tensor pixels = st::tensor(square.pixels, {1, square.height, square.width, kChannels}, device);
  const st::Tensor planes = st::astype(st::permute_dims(pixels, {0, 3, 1, 2}), st::f32) / 255;
  return st::astype((planes - per_channel(settings_.mean)) / per_channel(settings_.deviation),
                    weights_.front().dtype());
}

std::vector<Guess> Classifier::best_guesses(const st::Tensor& logits, std::int64_t count) const {
  const st::Tensor probabilities = st::softmax(st::astype(logits, st::f32), -1);
  const auto [values, indices] = st::top_k(probabilities, std::min(count, settings_.network.classes));
  st::eval({values, indices});
  const std::vector<float> shares = values.to_vector<float>();
  std::vector<Guess> guesses;
  for (const std::int64_t index : indices.to_vector<std::int64_t>()) {
    guesses.push_back({settings_.labels.empty() ? "class " + std::to_string(index) : settings_.labels.at(index),
                       shares[guesses.size()]});
  }
  return guesses;
}

}  // namespace classify
