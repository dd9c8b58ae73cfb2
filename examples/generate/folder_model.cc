// A model as `transformers` stores it: config.json, and its weights in one safetensors file or several.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "examples/common/settings.h"
#include "examples/generate/model.h"

namespace generate {
namespace {

namespace fs = std::filesystem;
namespace st = sinter;
using common::Json;
using common::Settings;

constexpr std::pair<std::string_view, std::string_view> kNames[] = {
    {"token_embd", "model.embed_tokens"},
    {"output_norm", "model.norm"},
    {"attn_norm", "input_layernorm"},
    {"attn_q", "self_attn.q_proj"},
    {"attn_k", "self_attn.k_proj"},
    {"attn_v", "self_attn.v_proj"},
    {"attn_output", "self_attn.o_proj"},
    {"ffn_norm", "post_attention_layernorm"},
    {"ffn_gate", "mlp.gate_proj"},
    {"ffn_up", "mlp.up_proj"},
    {"ffn_down", "mlp.down_proj"},
    {"output", "lm_head"},
    {"blk", "model.layers"},
};

std::string name_in_folder(const std::string& canonical) {
  std::string name;
  for (std::size_t start = 0; start < canonical.size();) {
    const std::string part = canonical.substr(start, canonical.find('.', start) - start);
    const auto* found = std::ranges::find(kNames, part, [](const auto& pair) { return pair.first; });
    name.append(start == 0 ? "" : ".").append(found == std::end(kNames) ? part : found->second);
    start += part.size() + 1;
  }
  return name;
}

// Llama 3.1 slows the pairs that turn only a few times in its original context, and leaves the fast ones alone.
std::vector<float> llama3_divisors(const LlamaConfig& config, const Json& rope) {
  const double factor = rope.at("factor");
  const double slow = rope.at("low_freq_factor");
  const double fast = rope.at("high_freq_factor");
  const double context = rope.at("original_max_position_embeddings");
  std::vector<float> divisors;
  for (std::int64_t i = 0; i < config.head_size; i += 2) {
    const double frequency =
        std::pow(config.rope_base, -static_cast<double>(i) / static_cast<double>(config.head_size));
    const double turns = context * frequency / (2 * std::numbers::pi);
    const double kept = std::clamp((turns - slow) / (fast - slow), 0.0, 1.0);
    divisors.push_back(static_cast<float>(1 / (kept + ((1 - kept) / factor))));
  }
  return divisors;
}

void read_rope(const Settings& settings, LlamaConfig& config) try {
  const Json rope = settings.get<Json>("rope_parameters", settings.get<Json>("rope_scaling", Json::object()));
  config.rope_base = rope.value("rope_theta", settings.get<double>("rope_theta", config.rope_base));
  const std::string type = rope.value("rope_type", rope.value("type", "default"));
  if (type == "llama3") {
    config.rope_divisors = llama3_divisors(config, rope);
  } else if (type != "default") {
    settings.fail("the rope type " + Json(type).dump() + " is not supported");
  }
} catch (const Json::exception& error) {
  settings.fail(std::string("the rope settings are not valid: ") + error.what());
}

LlamaConfig read_config(const Settings& settings) {
  settings.require("model_type", "llama");
  settings.require("hidden_act", "silu");
  LlamaConfig config{.vocabulary = settings.size("vocab_size"),
                     .width = settings.size("hidden_size"),
                     .mlp_width = settings.size("intermediate_size"),
                     .layers = settings.size("num_hidden_layers"),
                     .heads = settings.size("num_attention_heads"),
                     .context = settings.size("max_position_embeddings"),
                     .epsilon = settings.get<double>("rms_norm_eps"),
                     .is_tied = settings.get<bool>("tie_word_embeddings", false)};
  const auto size_or = [&](const std::string& key, std::int64_t fallback) {
    return settings.get<Json>(key, Json()).is_null() ? fallback : settings.size(key);
  };
  config.kv_heads = size_or("num_key_value_heads", config.heads);
  config.head_size = size_or("head_dim", config.width / config.heads);
  read_rope(settings, config);
  return config;
}

}  // namespace

ModelFiles open_folder(const fs::path& folder) {
  for (const char* file : {"config.json", "tokenizer.json"}) {
    if (fs::exists(folder / file)) continue;
    throw st::Error(st::ErrorCode::kIo, "there is no " + std::string(file) + " in '" + folder.string() + "'");
  }
  ModelFiles files{.path = folder,
                   .config = read_config(Settings(folder / "config.json")),
                   .vocabulary = read_vocabulary(folder),
                   .name_of = name_in_folder};
  const st::SafetensorsFile weights(folder);
  for (const std::string& name : weights.names()) {
    const bool is_redundant = name.ends_with(".inv_freq") || (files.config.is_tied && name == "lm_head.weight");
    if (!is_redundant) files.names.insert(name);
  }
  files.read = [weights](const std::string& name) { return Weight(weights.load(name)); };
  return files;
}

}  // namespace generate
