// A Llama-style model and its tokenizer, from a GGUF file or from a folder as `transformers` saves it.
#pragma once

#include <filesystem>
#include <set>
#include <string>

#include "examples/generate/llama.h"
#include "examples/generate/tokenizer.h"

namespace generate {

/// A model's files, opened. Weights are read when asked for.
struct ModelFiles {
  std::filesystem::path path;
  LlamaConfig config;
  Vocabulary vocabulary;
  /// Those of all the weights in the files.
  std::set<std::string> names;
  /// The name in the files of the weight that GGUF names so.
  std::function<std::string(const std::string&)> name_of;
  std::function<Weight(const std::string&)> read;
};

/// SINTER_SMOLLM2_DIR, else models/SmolLM2-135M-Instruct under the working folder if it is there, else in the source
/// tree.
std::filesystem::path default_model();

/// Throws, naming the file and the cause, unless `path` is such a model.
ModelFiles open_model(const std::filesystem::path& path);
/// Copies the weights to the default device. Throws if one is missing, has the wrong shape or would go unused.
Llama load_network(const ModelFiles& files, sinter::DType dtype = sinter::f32);

// The parts of `open_model`.
ModelFiles open_gguf(const std::filesystem::path& path);
ModelFiles open_folder(const std::filesystem::path& folder);
Vocabulary read_vocabulary(const std::filesystem::path& folder);

}  // namespace generate
