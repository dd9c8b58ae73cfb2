// A model as llama.cpp stores it.
#include <algorithm>

#include "examples/generate/model.h"

namespace generate {
namespace {

namespace st = sinter;
using Strings = std::vector<std::string>;

constexpr const char* kLlama3Words = R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}|)"
                                     R"( ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr const char* kRopeDivisors = "rope_freqs.weight";

// The values of tokenizer.ggml.token_type.
constexpr int kUnknownToken = 2;
constexpr int kControlToken = 3;
constexpr int kUserToken = 4;
constexpr int kUnusedToken = 5;

class Reader {
 public:
  explicit Reader(const std::filesystem::path& path) : path_(path), file_(path) {}

  [[nodiscard]] ModelFiles files() const {
    ModelFiles files{.path = path_, .config = config(), .vocabulary = vocabulary()};
    for (const std::string& name : file_.names()) files.names.insert(name);
    files.names.erase(kRopeDivisors);
    files.name_of = [](const std::string& name) { return name; };
    files.read = [file = file_](const std::string& name) {
      return file.info(name).format ? Weight(file.load_quantized(name)) : Weight(file.load(name));
    };
    return files;
  }

 private:
  [[noreturn]] void reject(const std::string& cause) const {
    throw st::Error(st::ErrorCode::kUnsupported, "'" + path_.string() + "': " + cause);
  }

  std::string one_of(const std::string& key, const Strings& known, std::optional<std::string> fallback = {}) const {
    auto value = file_.get<std::string>(key, std::move(fallback));
    if (std::ranges::count(known, value) > 0) return value;
    std::string list;
    for (const std::string& each : known) list += (list.empty() ? "" : ", ") + each;
    std::erase_if(value, [](unsigned char c) { return c < ' '; });
    reject(key + " is \"" + value + "\", and the supported values are: " + list);
  }

  [[nodiscard]] std::int64_t size(const std::string& key, std::optional<std::int64_t> fallback = {}) const {
    const auto value = file_.get<std::int64_t>("llama." + key, fallback);
    if (value < 1 || value > INT32_MAX) reject("llama." + key + " is not a possible size");
    return value;
  }

  [[nodiscard]] LlamaConfig config() const {
    one_of("general.architecture", {"llama"});
    one_of("llama.rope.scaling.type", {"none"}, "none");
    if (file_.get<double>("llama.rope.scale_linear", 1) != 1) reject("llama.rope.scale_linear is not supported");
    if (file_.get<int>("split.count", 0) > 1) reject("it is one of several parts; llama-gguf-split --merge joins them");
    const st::Shape& embeddings = file_.info("token_embd.weight").shape;
    LlamaConfig config{.vocabulary = embeddings.empty() ? 0 : embeddings.front(),
                       .width = size("embedding_length"),
                       .mlp_width = size("feed_forward_length"),
                       .layers = size("block_count"),
                       .heads = size("attention.head_count"),
                       .context = size("context_length"),
                       .epsilon = file_.get<double>("llama.attention.layer_norm_rms_epsilon"),
                       .rope_base = file_.get<double>("llama.rope.freq_base", LlamaConfig().rope_base),
                       .pairs = st::RopePairs::kInterleaved,
                       .is_tied = !file_.contains("output.weight")};
    config.kv_heads = size("attention.head_count_kv", config.heads);
    config.head_size = size("attention.key_length", config.width / config.heads);
    if (size("rope.dimension_count", config.head_size) != config.head_size)
      reject("only a part of each head is rotated");
    if (file_.contains(kRopeDivisors)) {
      config.rope_divisors = file_.load(kRopeDivisors).to_vector<float>();
      if (std::ssize(config.rope_divisors) != config.head_size / 2) reject("rope_freqs.weight does not fit a head");
    }
    return config;
  }

  [[nodiscard]] Vocabulary vocabulary() const {
    const std::string in = "tokenizer.ggml.";
    Vocabulary v{.spellings = file_.get<Strings>(in + "tokens"),
                 .spells_bytes = one_of(in + "model", {"gpt2", "llama"}) == "gpt2",
                 .chat_template = file_.get<std::string>("tokenizer.chat_template", "")};
    for (const int type : file_.get<std::vector<int>>(in + "token_type", std::vector<int>(v.spellings.size()))) {
      using enum Vocabulary::Kind;
      const bool is_control = type == kControlToken || type == kUnknownToken || type == kUnusedToken;
      v.kinds.push_back(is_control ? kControl : type == kUserToken ? kWhole : kNormal);
    }
    if (v.spells_bytes) {
      const std::string words = one_of(in + "pre", {"gpt-2", "llama-bpe", "llama3", "llama-v3", "smollm"});
      v.merges = file_.get<Strings>(in + "merges");
      v.prefers_words = words.starts_with("llama");
      if (words == "smollm") v.patterns.emplace_back(R"(\p{N})");
      v.patterns.emplace_back(v.prefers_words ? kLlama3Words : kGpt2Words);
    } else {
      v.scores = file_.get<std::vector<float>>(in + "scores");
      if (file_.get<bool>(in + "add_space_prefix", true)) v.spaced = Vocabulary::Spaced::kEach;
    }
    if (file_.get<bool>(in + "add_bos_token", !v.spells_bytes || v.prefers_words)) {
      v.first = file_.get<Token>(in + "bos_token_id");
    }
    for (const char* key : {"eos_token_id", "eot_token_id", "eom_token_id"}) {
      if (file_.metadata().contains(in + key)) v.stops.push_back(file_.get<Token>(in + key));
    }
    return v;
  }

  std::filesystem::path path_;
  st::GgufFile file_;
};

}  // namespace

ModelFiles open_gguf(const std::filesystem::path& path) { return Reader(path).files(); }

}  // namespace generate
