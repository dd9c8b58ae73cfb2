// Finding a sentence-transformers model's folder, and reading the settings in it.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "examples/embed/bert.h"
#include "examples/embed/tokenizer.h"

namespace embed {

/// SINTER_MINILM_DIR, else models/all-MiniLM-L6-v2 under the working folder if it is there, else in the source tree.
std::filesystem::path default_model_folder();

/// All that a model's folder says, but for its weights.
struct ModelSettings {
  BertConfig bert;
  TokenizerOptions tokenizer;
  std::vector<std::string> vocabulary;
};

/// Throws, naming the file and the setting, unless the folder describes a BERT model with mean pooling.
ModelSettings read_settings(const std::filesystem::path& folder);

}  // namespace embed
