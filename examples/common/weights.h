// The weights in a model's folder, in one safetensors file or several.
#pragma once

#include <filesystem>
#include <string>

#include "sinter/elementwise.h"
#include "sinter/safetensors.h"

namespace common {

/// Throws `kIo` if the folder has no config.json or no weights, as after a download that broke off. `model` is what
/// scripts/fetch-model calls the one that it should hold.
inline void check_fetched(const std::filesystem::path& folder, const std::string& model) {
  const auto lacks = [&](const std::string& what) {
    return sinter::Error(sinter::ErrorCode::kIo, "there is no " + what + " in '" + folder.string() +
                                                     "'. Run scripts/fetch-model " + model +
                                                     ", or name a model's folder with --model");
  };
  if (!std::filesystem::exists(folder / "config.json")) throw lacks("config.json");
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    if (entry.path().extension() == ".safetensors") return;
  }
  throw lacks("safetensors file");
}

/// Those of a folder, which are read when they are asked for.
class Weights {
 public:
  explicit Weights(const std::filesystem::path& folder) : folder_(folder), file_(folder) {}

  [[nodiscard]] bool contains(const std::string& name) const { return file_.contains(name); }

  /// Copies one to the default device, and records its cast. Throws unless it has floats of this shape.
  [[nodiscard]] sinter::Tensor load(const std::string& name, const sinter::Shape& shape, sinter::DType dtype) const {
    const sinter::Tensor weight = file_.load(name);
    if (weight.shape() == shape && is_floating(weight.dtype())) return sinter::astype(weight, dtype);
    throw sinter::Error(sinter::ErrorCode::kBadFile,
                        "tensor \"" + name + "\" in '" + folder_.string() + "' is " + file_.info(name).type +
                            " of shape " + to_string(weight.shape()) + ", and config.json calls for floats of shape " +
                            to_string(shape));
  }

 private:
  std::filesystem::path folder_;
  sinter::SafetensorsFile file_;
};

}  // namespace common
