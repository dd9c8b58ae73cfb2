#include "examples/train/checkpoint.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <stdexcept>
#include <string>
#include <utility>

#include "examples/train/corpus.h"
#include "sinter/sinter.h"

namespace train {
namespace {

namespace st = sinter;

constexpr char kFormat[] = "sinter-train 1";
constexpr char kSteps[] = "adamw.steps";
constexpr char kMeans[] = "adamw.means.";
constexpr char kMeanSquares[] = "adamw.mean_squares.";

constexpr std::array<std::pair<const char*, std::int64_t GptConfig::*>, 4> kSizes = {{
    {"context", &GptConfig::context},
    {"width", &GptConfig::width},
    {"heads", &GptConfig::heads},
    {"layers", &GptConfig::layers},
}};

class Reader {
 public:
  explicit Reader(const std::filesystem::path& path) : path_(path), file_(path) {
    if (text("format") != kFormat) refuse(std::string("its format is not '") + kFormat + "'");
  }

  [[noreturn]] void refuse(const std::string& fault) const {
    throw std::runtime_error(path_.string() + " is no checkpoint of this program: " + fault);
  }

  template <typename Number>
  [[nodiscard]] Number number(const std::string& key, Number least) const {
    const std::string digits = text(key);
    Number value = 0;
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
    if (error != std::errc() || end != digits.data() + digits.size() || value < least) {
      refuse("its " + key + " is not a whole number of at least " + std::to_string(least));
    }
    return value;
  }

  [[nodiscard]] st::Tensor tensor(const std::string& name, st::DType dtype, const st::Shape& shape) const {
    if (!file_.contains(name) || file_.info(name).dtype != dtype || file_.info(name).shape != shape) {
      refuse("it has no " + std::string(st::name(dtype)) + " tensor " + name + " of shape " + to_string(shape));
    }
    return file_.load(name);
  }

  [[nodiscard]] std::int64_t tensor_count() const { return std::ssize(file_.names()); }

 private:
  [[nodiscard]] std::string text(const std::string& key) const {
    const auto found = file_.metadata().find(key);
    return found == file_.metadata().end() ? "" : found->second;
  }

  std::filesystem::path path_;
  st::SafetensorsFile file_;
};

}  // namespace

Checkpoint start(const GptConfig& config, std::uint64_t seed) {
  st::random::seed(seed);
  Gpt model = make_gpt(config, [](const Parameter& p) { return st::random::normal(p.shape, p.mean, p.deviation); });
  st::AdamWState optimizer = st::adamw_state(model);
  return {config, seed, std::move(model), std::move(optimizer)};
}

void save(const Checkpoint& checkpoint, const std::filesystem::path& path) {
  const std::vector<Parameter> parameters = parameters_of(checkpoint.config);
  st::NamedTensors tensors = {{kSteps, checkpoint.optimizer.steps}};
  std::size_t i = 0;
  st::for_each_tensor(checkpoint.model, [&](const st::Tensor& tensor) {
    const std::string& name = parameters[i].name;
    tensors[name] = tensor;
    tensors[kMeans + name] = checkpoint.optimizer.means[i];
    tensors[kMeanSquares + name] = checkpoint.optimizer.mean_squares[i];
    ++i;
  });
  st::SafetensorsMetadata metadata = {{"format", kFormat}, {"seed", std::to_string(checkpoint.seed)}};
  for (const auto& [key, size] : kSizes) metadata[key] = std::to_string(checkpoint.config.*size);
  st::save_safetensors(path, tensors, metadata);
}

Checkpoint load(const std::filesystem::path& path) {
  const Reader reader(path);
  Checkpoint checkpoint{.config = {.vocabulary = kByteValues}, .seed = reader.number<std::uint64_t>("seed", 0)};
  GptConfig& config = checkpoint.config;
  for (const auto& [key, size] : kSizes) config.*size = reader.number<std::int32_t>(key, 1);
  if (config.layers > reader.tensor_count()) reader.refuse("it has fewer tensors than layers");
  if (config.width % config.heads != 0) reader.refuse("its heads do not divide its width");

  checkpoint.optimizer.steps = reader.tensor(kSteps, st::i64, {});
  if (checkpoint.optimizer.steps.item<std::int64_t>() < 0) reader.refuse("its count of steps is negative");
  checkpoint.model = make_gpt(config, [&](const Parameter& p) {
    checkpoint.optimizer.means.push_back(reader.tensor(kMeans + p.name, st::f32, p.shape));
    checkpoint.optimizer.mean_squares.push_back(reader.tensor(kMeanSquares + p.name, st::f32, p.shape));
    if (!st::all(checkpoint.optimizer.mean_squares.back() >= 0).item<bool>()) {
      reader.refuse("a mean square of " + p.name + " is negative or no number");
    }
    return reader.tensor(p.name, st::f32, p.shape);
  });
  return checkpoint;
}

}  // namespace train
