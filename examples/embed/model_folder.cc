#include "examples/embed/model_folder.h"

#include <algorithm>

#include "examples/common/settings.h"
#include "examples/common/source_tree.h"
#include "examples/common/text.h"
#include "examples/common/weights.h"

namespace embed {
namespace {

namespace fs = std::filesystem;
using common::Json;
using common::Settings;

BertConfig read_bert(const Settings& config) {
  config.require("model_type", "bert");
  config.require("hidden_act", "gelu");
  config.require("position_embedding_type", "absolute");
  const BertConfig bert{.vocab_size = config.size("vocab_size"),
                        .type_vocab_size = config.size("type_vocab_size"),
                        .max_positions = config.size("max_position_embeddings"),
                        .hidden_size = config.size("hidden_size"),
                        .intermediate_size = config.size("intermediate_size"),
                        .heads = config.size("num_attention_heads"),
                        .layers = config.size("num_hidden_layers"),
                        .layer_norm_epsilon = config.get<double>("layer_norm_eps", BertConfig().layer_norm_epsilon)};
  if (bert.hidden_size % bert.heads != 0) config.fail("hidden_size is not a multiple of num_attention_heads");
  return bert;
}

void require_mean_pooling(const fs::path& folder) {
  const Settings pooling(folder / "1_Pooling/config.json");
  pooling.require("pooling_mode", "mean");
  for (const auto& item : pooling.json().items()) {
    if (item.key().starts_with("pooling_mode_") && item.key() != "pooling_mode_mean_tokens" && item.value() == true) {
      pooling.fail(item.key() + " is set, and only mean pooling is supported");
    }
  }
  const Settings modules(folder / "modules.json", Json::value_t::array);
  for (const Json& module : modules.json()) {
    const std::string type = module.contains("type") && module["type"].is_string() ? module["type"] : "";
    if (!type.ends_with(".Transformer") && !type.ends_with(".Pooling") && !type.ends_with(".Normalize")) {
      modules.fail("the module " + Json(type).dump() + " is not supported");
    }
  }
}

TokenizerOptions read_tokenizer(const fs::path& folder, const BertConfig& bert) {
  const Settings tokenizer(folder / "tokenizer_config.json");
  const Settings sentences(folder / "sentence_bert_config.json");
  // These are read as doubles because "no limit" is written as 1e30.
  const auto positions = static_cast<double>(bert.max_positions);
  const auto limit = sentences.get<double>("max_seq_length", tokenizer.get<double>("model_max_length", positions));
  if (std::min(limit, positions) < 2) sentences.fail("the length limit leaves no room for [CLS] and [SEP]");
  const bool uncased = tokenizer.get<bool>("do_lower_case", true);
  return {.lower_case = uncased || sentences.get<bool>("do_lower_case", false),
          .strip_accents = tokenizer.get<bool>("strip_accents", uncased),
          .split_chinese = tokenizer.get<bool>("tokenize_chinese_chars", true),
          .max_length = static_cast<std::size_t>(std::min(limit, positions))};
}

// Recent releases of `transformers` save tokenizer.json and no vocab.txt.
std::vector<std::string> read_vocabulary(const fs::path& folder) {
  if (fs::exists(folder / "vocab.txt") || !fs::exists(folder / "tokenizer.json")) {
    std::vector<std::string> lines = common::split_lines(common::read_text(folder / "vocab.txt"));
    while (!lines.empty() && lines.back().empty()) lines.pop_back();  // One further up takes an id, so it stays.
    return lines;
  }
  const Settings tokenizer(folder / "tokenizer.json");
  try {
    const Json& ids = tokenizer.json().at("model").at("vocab");
    std::vector<std::string> vocabulary(ids.size());
    for (const auto& item : ids.items()) vocabulary.at(item.value().get<std::size_t>()) = item.key();
    return vocabulary;
  } catch (const std::exception&) {
    tokenizer.fail("model.vocab is not a WordPiece vocabulary");
  }
}

}  // namespace

fs::path default_model_folder() { return common::find_in_tree("models/all-MiniLM-L6-v2", "SINTER_MINILM_DIR"); }

ModelSettings read_settings(const fs::path& folder) {
  common::check_fetched(folder, "minilm");
  const Settings config(folder / "config.json");
  const BertConfig bert = read_bert(config);
  require_mean_pooling(folder);
  ModelSettings settings{bert, read_tokenizer(folder, bert), read_vocabulary(folder)};
  if (std::ssize(settings.vocabulary) > bert.vocab_size) {
    config.fail("vocab_size is less than the vocabulary's " + std::to_string(settings.vocabulary.size()) + " tokens");
  }
  return settings;
}

}  // namespace embed
