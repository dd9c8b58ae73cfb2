#include "examples/generate/model.h"

#include <algorithm>
#include <cmath>

#include "examples/common/source_tree.h"

namespace generate {
namespace {

namespace fs = std::filesystem;
namespace st = sinter;

// Far more than any model has. It bounds what a damaged count can allocate.
constexpr std::int64_t kMostLayers = 4096;

[[noreturn]] void reject(const ModelFiles& files, const std::string& cause) {
  throw st::Error(st::ErrorCode::kBadFile, "'" + files.path.string() + "': " + cause);
}

}  // namespace

fs::path default_model() { return common::find_in_tree("models/SmolLM2-135M-Instruct", "SINTER_SMOLLM2_DIR"); }

ModelFiles open_model(const fs::path& path) {
  if (!fs::exists(path)) {
    throw st::Error(st::ErrorCode::kIo, "there is no '" + path.string() +
                                            "'. Run scripts/fetch-model smollm2, or name a model with --model");
  }
  if (path.extension() == ".safetensors") {
    throw st::Error(st::ErrorCode::kInvalidArgument, "'" + path.string() + "' has only weights: name its folder");
  }
  ModelFiles files = fs::is_directory(path) ? open_folder(path) : open_gguf(path);
  const LlamaConfig& config = files.config;
  if (config.heads % config.kv_heads != 0) reject(files, "the heads are no multiple of those for keys and values");
  if (config.layers > kMostLayers) reject(files, "it claims " + std::to_string(config.layers) + " layers");
  if (config.head_size % 2 != 0) reject(files, "the size of a head is odd");
  const auto is_positive = [](float x) { return std::isfinite(x) && x > 0; };
  if (!is_positive(config.rope_base)) reject(files, "the base of the rope is not a positive number");
  if (!std::ranges::all_of(config.rope_divisors, is_positive)) reject(files, "the scaling of the rope is not positive");
  if (config.epsilon != 0 && !is_positive(config.epsilon)) reject(files, "the epsilon of the norms is not valid");
  if (std::ssize(files.vocabulary.spellings) > config.vocabulary) reject(files, "it has more tokens than embeddings");
  return files;
}

Llama load_network(const ModelFiles& files, st::DType dtype) {
  std::set<std::string> unused = files.names;
  const auto checked = [&](const std::string& canonical, const st::Shape& shape) {
    const std::string name = files.name_of(canonical);
    if (unused.erase(name) == 0) reject(files, "the tensor " + name + " is missing");
    Weight weight = files.read(name);
    const st::Shape found = std::visit([](const auto& tensor) { return tensor.shape(); }, weight);
    if (found != shape)
      reject(files, name + " has shape " + to_string(found) + ", and should have " + to_string(shape));
    return weight;
  };
  Llama network(files.config, checked, dtype);
  // Biases or experts, say. Without them the model would run, and talk nonsense.
  if (!unused.empty()) reject(files, "a plain Llama has no use for the tensor " + *unused.begin());
  return network;
}

}  // namespace generate
