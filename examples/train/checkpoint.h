// All that a run needs in order to go on, and its safetensors file.
#pragma once

#include <cstdint>
#include <filesystem>

#include "examples/train/gpt.h"
#include "sinter/optimizers.h"

namespace train {

struct Checkpoint {
  GptConfig config;
  std::uint64_t seed = 0;
  Gpt model;
  sinter::AdamWState optimizer;
};

/// A model that has learned nothing, on the default device.
Checkpoint start(const GptConfig& config, std::uint64_t seed);
/// An earlier file is replaced only once the new one is whole.
void save(const Checkpoint& checkpoint, const std::filesystem::path& path);
/// Throws, naming the file and the fault, unless `save` wrote it.
Checkpoint load(const std::filesystem::path& path);

}  // namespace train
