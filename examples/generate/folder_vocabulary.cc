// A tokenizer as the `tokenizers` library stores it, in tokenizer.json, and what the files beside that add.
#include "examples/common/settings.h"
#include "examples/generate/model.h"

namespace generate {
namespace {

namespace fs = std::filesystem;
using common::Json;
using common::Settings;
using Spaced = Vocabulary::Spaced;

// Far more than any model has. It bounds what a damaged id can allocate.
constexpr std::size_t kMostTokens = 1 << 24;

Json::array_t steps_of(const Json& stage, const char* list) {
  if (stage.is_null()) return {};
  return stage.at("type") == "Sequence" ? stage.at(list).get<Json::array_t>() : Json::array_t{stage};
}

class Reader {
 public:
  explicit Reader(const fs::path& path) : file_(path) {}

  Vocabulary run() && try {
    v_.spells_bytes = false;
    read_model(file_.json().at("model"));
    for (const Json& added : file_.get<Json>("added_tokens", Json::array())) {
      using enum Vocabulary::Kind;
      define(added.at("id"), added.at("content"), added.value("special", false) ? kControl : kWhole);
    }
    for (const Json& step : stage("normalizer", "normalizers")) read_normalizer(step);
    for (const Json& step : stage("pre_tokenizer", "pretokenizers")) read_splitter(step);
    for (const Json& step : stage("post_processor", "processors")) read_frame(step);
    return std::move(v_);
  } catch (const Json::exception& error) {
    file_.fail(error.what());
  }

 private:
  Json::array_t stage(const std::string& name, const char* list) const {
    return steps_of(file_.get<Json>(name, Json()), list);
  }

  [[noreturn]] void refuse(const Json& step) const { file_.fail("this step is not supported: " + step.dump()); }

  void define(std::size_t token, std::string spelling, Vocabulary::Kind kind) {
    if (token >= kMostTokens) file_.fail("a token has the id " + std::to_string(token));
    if (token >= v_.spellings.size()) {
      v_.spellings.resize(token + 1);
      v_.kinds.resize(token + 1, Vocabulary::Kind::kControl);
    }
    v_.spellings[token] = std::move(spelling);
    v_.kinds[token] = kind;
  }

  void read_model(const Json& model) {
    if (model.at("type") != "BPE")
      file_.fail("its model is " + model.at("type").dump() + ", and only BPE is supported");
    for (const auto& item : model.at("vocab").items()) define(item.value(), item.key(), Vocabulary::Kind::kNormal);
    for (const Json& merge : model.at("merges")) {
      v_.merges.push_back(merge.is_array() ? merge.at(0).get<std::string>() + " " + merge.at(1).get<std::string>()
                                           : merge.get<std::string>());
    }
    v_.prefers_words = model.value("ignore_merges", false);
  }

  // SentencePiece's two, and no others.
  void read_normalizer(const Json& step) {
    if (step.at("type") == "Prepend" && step.at("prepend") == "\u2581") {
      v_.spaced = Spaced::kEach;
    } else if (step.at("type") != "Replace" || step.at("pattern") != Json{{"String", " "}} ||
               step.at("content") != "\u2581") {
      refuse(step);
    }
  }

  void read_splitter(const Json& step) {
    const std::string type = step.at("type");
    if (type == "Digits") {
      v_.patterns.emplace_back(step.at("individual_digits") ? R"(\p{N})" : R"(\p{N}+)");
    } else if (type == "ByteLevel" && !step.value("add_prefix_space", false)) {
      v_.spells_bytes = true;
      if (step.value("use_regex", true)) v_.patterns.emplace_back(kGpt2Words);
    } else if (type == "Split" && step.at("behavior") == "Isolated" && step.at("pattern").contains("Regex")) {
      v_.patterns.push_back(step.at("pattern").at("Regex"));
    } else if (type == "Metaspace" && !step.value("split", true)) {
      const std::string scheme = step.value("prepend_scheme", "always");
      v_.spaced = scheme == "never" ? Spaced::kNone : scheme == "first" ? Spaced::kFirst : Spaced::kEach;
      v_.doubles_space = false;
    } else {
      refuse(step);
    }
  }

  void read_frame(const Json& step) {
    if (step.at("type") != "TemplateProcessing" || !step.at("single").at(0).contains("SpecialToken")) return;
    const std::string name = step.at("single").at(0).at("SpecialToken").at("id");
    v_.first = step.at("special_tokens").at(name).at("ids").at(0).get<Token>();
  }

  Settings file_;
  Vocabulary v_;
};

}  // namespace

Vocabulary read_vocabulary(const fs::path& folder) {
  Vocabulary vocabulary = Reader(folder / "tokenizer.json").run();
  for (const char* name : {"config.json", "generation_config.json"}) {
    const Json stops = Settings(folder / name).get<Json>("eos_token_id", Json::array());
    for (const Json& stop : stops.is_array() ? stops : Json::array({stops})) {
      if (stop.is_number_integer()) vocabulary.stops.push_back(stop.get<Token>());
    }
  }
  // It may be a list of named templates, which have their markers in common.
  const Json given = Settings(folder / "tokenizer_config.json").get<Json>("chat_template", Json());
  if (!given.is_null()) vocabulary.chat_template = given.is_string() ? given.get<std::string>() : given.dump();
  const fs::path own_file = folder / "chat_template.jinja";
  if (fs::exists(own_file)) vocabulary.chat_template = common::read_text(own_file);
  return vocabulary;
}

}  // namespace generate
