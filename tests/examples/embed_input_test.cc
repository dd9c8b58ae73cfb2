// What examples/embed makes of text and of a model's folder. None of this needs the model.
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <string>
#include <tuple>

#include "examples/common/text.h"
#include "examples/embed/encoder.h"
#include "gmock/gmock.h"
#include "sinter/creation.h"
#include "sinter/safetensors.h"

namespace embed {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

std::vector<std::string> sentences_in(const std::string& bytes) {
  std::istringstream in(bytes);
  return common::split_sentences(common::read_text(in, "input"));
}

TEST(Text, SentencesAreTheSameHoweverTheFileWasSaved) {
  for (const std::string& bytes : {
           "a b\n\u00e9\U0001F680\n"s,
           "\uFEFFa b\r\n\r\n \t\r\n\u00e9\U0001F680"s,
           " a b\u00a0\r\uFEFF\u00e9\U0001F680\r"s,
           "\xFF\xFE"
           "a\0 \0b\0\r\0\n\0\xE9\0\x3D\xD8\x80\xDE"s,
           "\xFE\xFF\0a\0 \0b\0\n\0\xE9\xD8\x3D\xDE\x80"s,
       }) {
    EXPECT_THAT(sentences_in(bytes), ElementsAre("a b", "\u00e9\U0001F680"));
  }
  EXPECT_THAT(sentences_in(""), ElementsAre());
}

TEST(Text, EveryLineEndBecomesOneLineFeed) {
  std::istringstream in("a\r\nb\rc\n\r\n\r\rd\r");
  EXPECT_EQ(common::read_text(in, "input"), "a\nb\nc\n\n\n\nd\n");
}

TEST(Text, AnotherEncodingIsRefusedWithItsLine) {
  EXPECT_THAT([] { sentences_in("one\ncaf\xE9\n"); },
              ThrowsMessage<sinter::Error>(HasSubstr("input, line 2: not UTF-8")));
  EXPECT_THAT([] { sentences_in("a\0b\0"s); }, ThrowsMessage<sinter::Error>(HasSubstr("line 1: not UTF-8")));
  EXPECT_THAT([] { sentences_in("\xFF\xFE\x3D\xD8"); }, ThrowsMessage<sinter::Error>(HasSubstr("not UTF-16")));
}

TEST(Tokenizer, FollowsItsOptions) {
  const std::vector<std::string> vocabulary{"[UNK]", "[CLS]", "[SEP]", "e", "\u00c9", "##e", "##ee", "!"};
  EXPECT_THAT(Tokenizer(vocabulary, {}).encode("\u00c9eee! ex"), ElementsAre(1, 3, 6, 5, 7, 0, 2));
  EXPECT_THAT(Tokenizer(vocabulary, {.lower_case = false, .strip_accents = false}).encode("\u00c9 E"),
              ElementsAre(1, 4, 0, 2));
  EXPECT_THAT(Tokenizer(vocabulary, {.max_length = 4}).encode("e ! e !"), ElementsAre(1, 3, 7, 2));
  EXPECT_THAT([&] { return Tokenizer(vocabulary, {}).encode("e\xFF"); },
              ThrowsMessage<sinter::Error>(HasSubstr("UTF-8")));
}

class ModelFolder : public testing::Test {
 protected:
  ModelFolder() : folder(mkdtemp(std::string(fs::temp_directory_path() / "sinter mod\u00e8le XXXXXX").data())) {
    reset();
  }
  ~ModelFolder() override { fs::remove_all(folder); }

  // A later key takes the place of an earlier one.
  static std::string config(const std::string& changes = "") {
    return R"({"vocab_size": 4, "type_vocab_size": 2, "max_position_embeddings": 32, "hidden_size": 8,
               "intermediate_size": 16, "num_attention_heads": 2, "num_hidden_layers": 1)" +
           changes + "}";
  }
  void write(const fs::path& name, const std::string& text) const { std::ofstream(folder / name) << text; }
  void reset() const {
    fs::remove_all(folder);
    fs::create_directories(folder / "1_Pooling");
    write("config.json", config());
    write("vocab.txt", "[UNK]\r\n[CLS]\r\n[SEP]\r\n");
    sinter::save_safetensors(folder / "model.safetensors",
                             {{"embeddings.word_embeddings.weight", sinter::tensor({1.0F})}});
  }

  fs::path folder;
};

TEST_F(ModelFolder, TheLengthLimitIsTheMostSpecificOneThatThePositionsAllow) {
  write("tokenizer_config.json", R"({"model_max_length": 1000000000000000019884624838656})");
  EXPECT_EQ(read_settings(folder).tokenizer.max_length, 32U);
  write("tokenizer_config.json", R"({"model_max_length": 20})");
  EXPECT_EQ(read_settings(folder).tokenizer.max_length, 20U);
  write("sentence_bert_config.json", R"({"max_seq_length": 12})");
  EXPECT_EQ(read_settings(folder).tokenizer.max_length, 12U);
}

TEST_F(ModelFolder, ItsFilesMayHaveAByteOrderMarkAndCrlf) {
  write("config.json", "\uFEFF" + config("\r\n") + "\r\n");
  write("vocab.txt", "\uFEFF[UNK]\r\n\r\n[CLS]\r\n[SEP]\r\n\r\n");
  EXPECT_EQ(read_settings(folder).bert.hidden_size, 8);
  EXPECT_THAT(read_settings(folder).vocabulary, ElementsAre("[UNK]", "", "[CLS]", "[SEP]"));
}

TEST_F(ModelFolder, TheVocabularyMayComeFromTokenizerJson) {
  fs::remove(folder / "vocab.txt");
  write("tokenizer.json", R"({"model": {"vocab": {"[SEP]": 0, "[CLS]": 2, "[UNK]": 1}}})");
  EXPECT_THAT(read_settings(folder).vocabulary, ElementsAre("[SEP]", "[UNK]", "[CLS]"));
}

TEST_F(ModelFolder, WhatCannotBeRunIsRefusedWithTheCause) {
  const std::tuple<std::string, std::string, std::string> cases[] = {
      {"config.json", "{", "config.json': it is not a valid JSON object"},
      {"config.json", "{}", "vocab_size is missing"},
      {"config.json", config(R"(, "model_type": "mpnet")"), "model_type is \"mpnet\""},
      {"config.json", config(R"(, "hidden_act": "relu")"), "hidden_act is \"relu\""},
      {"config.json", config(R"(, "hidden_size": "8")"), "hidden_size should be a number"},
      {"config.json", config(R"(, "num_attention_heads": 0)"), "num_attention_heads is not a possible size"},
      {"config.json", config(R"(, "num_attention_heads": 3)"), "not a multiple"},
      {"config.json", config(R"(, "vocab_size": 2)"), "less than the vocabulary's 3 tokens"},
      {"config.json", config(), "calls for floats of shape (4, 8)"},
      {"1_Pooling/config.json", R"({"pooling_mode_cls_token": true})", "only mean pooling"},
      {"modules.json", R"([{"type": "sentence_transformers.models.Dense"}])", "Dense\" is not supported"},
      {"sentence_bert_config.json", R"({"max_seq_length": 1})", "no room"},
      {"vocab.txt", "a\n", "lacks one of the tokens"},
      {"model.safetensors", "version https://git-lfs.github.com/spec/v1", "Git LFS"},
  };
  for (const auto& [name, text, cause] : cases) {
    reset();
    write(name, text);
    EXPECT_THAT([&] { return Encoder(folder); }, ThrowsMessage<sinter::Error>(HasSubstr(cause)));
  }
  EXPECT_THAT([&] { return Encoder(folder / "none"); },
              ThrowsMessage<sinter::Error>(AllOf(HasSubstr("no config.json"), HasSubstr("scripts/fetch-model"))));
  fs::remove(folder / "model.safetensors");
  EXPECT_THAT([&] { return Encoder(folder); },
              ThrowsMessage<sinter::Error>(AllOf(HasSubstr("no safetensors file"), HasSubstr("scripts/fetch-model"))));
}

}  // namespace
}  // namespace embed
