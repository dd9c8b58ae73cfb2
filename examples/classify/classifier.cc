#include "examples/classify/classifier.h"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <functional>
#include <stdexcept>

#include "nlohmann/json.hpp"
#include "sinter/safetensors.h"
#include "sinter/sinter.h"

namespace classify {
namespace {

namespace fs = std::filesystem;
namespace st = sinter;
using Json = nlohmann::json;

// Bounds on what a config.json may ask for, far beyond any published model's.
constexpr std::int64_t kMostClasses = 1 << 20;
constexpr std::int64_t kLongestSide = 4096;
constexpr double kLeastCrop = 0.1;

// Gives a JSON file to `read`, and adds the file's name to what either throws.
void read_json(const fs::path& path, const std::function<void(const Json&)>& read) try {
  std::ifstream file(path);
  if (!file) throw std::runtime_error("it cannot be read");
  const Json json = Json::parse(file, nullptr, false);
  if (!json.is_object()) throw std::runtime_error("it is not a valid JSON object");
  read(json);
} catch (const std::exception& error) {
  throw st::Error(st::ErrorCode::kBadFile, "'" + path.string() + "': " + error.what());
}

// The setting `key`, which must be a `T` that `is_valid`. `wanted` says the same in words.
template <typename T, typename Valid>
T setting(const Json& settings, const std::string& key, const std::string& wanted, Valid is_valid) {
  if (!settings.contains(key)) throw std::runtime_error(key + " is missing");
  const std::string complaint = key + " must be " + wanted;
  try {
    T value = settings[key].get<T>();
    if (is_valid(value)) return value;
  } catch (const Json::exception&) {
    throw std::runtime_error(complaint);
  }
  throw std::runtime_error(complaint);
}

std::string choice(const Json& settings, const std::string& key, const std::vector<std::string>& choices) {
  return setting<std::string>(settings, key, "one of " + Json(choices).dump(),
                              [&](const std::string& value) { return std::ranges::count(choices, value) != 0; });
}

Framing read_framing(const Json& training) {
  const auto size = setting<std::array<std::int64_t, 3>>(
      training, "input_size", "[3, N, N], with N from 1 to " + std::to_string(kLongestSide),
      [](const auto& s) { return s[0] == kChannels && s[1] == s[2] && s[1] >= 1 && s[1] <= kLongestSide; });
  const auto crop =
      setting<double>(training, "crop_pct", "from 0.1 to 1", [](double c) { return c >= kLeastCrop && c <= 1; });
  if (training.contains("crop_mode")) choice(training, "crop_mode", {"center"});
  const bool is_bicubic = choice(training, "interpolation", {"bicubic", "bilinear"}) == "bicubic";
  return {.shorter_side = static_cast<std::int64_t>(static_cast<double>(size[1]) / crop),
          .side = size[1],
          .interpolation = is_bicubic ? Interpolation::kBicubic : Interpolation::kBilinear};
}

ModelSettings read_config(const Json& config) {
  using PerChannel = std::array<float, kChannels>;
  ModelSettings settings;
  settings.network = choice(config, "architecture", {"resnet18", "resnet50"}) == "resnet18" ? kResNet18 : kResNet50;
  settings.network.classes = setting<std::int64_t>(config, "num_classes", "from 1 to " + std::to_string(kMostClasses),
                                                   [](std::int64_t n) { return n >= 1 && n <= kMostClasses; });
  const auto training = setting<Json>(config, "pretrained_cfg", "an object", std::mem_fn(&Json::is_object));
  settings.framing = read_framing(training);
  settings.mean = setting<PerChannel>(training, "mean", "three numbers", [](const PerChannel&) { return true; });
  settings.deviation = setting<PerChannel>(training, "std", "three positive numbers",
                                           [](const PerChannel& all) { return std::ranges::min(all) > 0; });
  if (config.contains("label_names")) {
    settings.labels = setting<std::vector<std::string>>(
        config, "label_names", "a name for each class",
        [&](const auto& names) { return std::ssize(names) == settings.network.classes; });
  }
  return settings;
}

std::vector<std::string> read_labels(const Json& file, std::int64_t classes) {
  std::vector<std::string> labels;
  setting<Json>(file, "id2label", "a name for each of the model's " + std::to_string(classes) + " classes",
                [&](const Json& names) {
                  for (std::size_t i = 0; i < names.size(); ++i) labels.push_back(names.at(std::to_string(i)));
                  return std::ssize(labels) == classes;
                });
  return labels;
}

std::vector<st::Tensor> load_weights(const fs::path& path, const ResNet& network, st::DType dtype) {
  const st::SafetensorsFile file(path);
  std::vector<st::Tensor> weights;
  for (const auto& [name, shape] : network.parameters()) {
    const st::Tensor weight = file.load(name);
    if (weight.shape() != shape || !is_floating(weight.dtype())) {
      throw st::Error(st::ErrorCode::kBadFile, "config.json calls for floats of shape " + to_string(shape) + " as \"" +
                                                   name + "\", and '" + path.string() + "' has " +
                                                   file.info(name).type + " of shape " + to_string(weight.shape()));
    }
    weights.push_back(st::astype(weight, dtype));
  }
  st::eval(weights);  // Only what is stored can have a repacked copy that lasts.
  return weights;
}

}  // namespace

fs::path model_folder(const std::string& model) {
  if (model != "resnet18" && model != "resnet50") return model;
  const char* chosen = std::getenv(model == "resnet18" ? "SINTER_RESNET18_DIR" : "SINTER_RESNET50_DIR");
  if (chosen != nullptr && *chosen != '\0') return chosen;
  const fs::path nearby = fs::path("models") / model;
  return fs::exists(nearby) ? nearby : SINTER_SOURCE_DIR / nearby;
}

ModelSettings read_settings(const fs::path& folder) {
  if (!fs::exists(folder / "config.json") || !fs::exists(folder / "model.safetensors")) {
    const std::string model = folder == model_folder("resnet18") ? "resnet18" : "resnet50";
    throw st::Error(st::ErrorCode::kIo, "'" + folder.string() + "' lacks config.json or model.safetensors. Run " +
                                            "scripts/fetch-model " + model + ", or name a model's folder with --model");
  }
  ModelSettings settings;
  read_json(folder / "config.json", [&](const Json& config) { settings = read_config(config); });
  if (settings.labels.empty() && fs::exists(folder / "labels.json")) {
    read_json(folder / "labels.json",
              [&](const Json& file) { settings.labels = read_labels(file, settings.network.classes); });
  }
  return settings;
}

Classifier::Classifier(const fs::path& folder, st::DType dtype)
    : settings_(read_settings(folder)),
      network_(settings_.network),
      weights_(load_weights(folder / "model.safetensors", network_, dtype)) {}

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
