// What examples/generate reads: text, against `tokenizers` and `sentencepiece`, and models that it must refuse.
#include <fstream>

#include "examples/generate/chat.h"
#include "gmock/gmock.h"
#include "tests/examples/generate_fixture.h"
#include "tests/io/scratch_folder.h"
#include "tests/support/errors.h"

namespace generate {
namespace {

using common::Json;
using sinter::ErrorCode;
using sinter::test::fails;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

Tokens encode(const Tokenizer& tokenizer, const std::string& text) {
  return tokenizer.encode(std::vector<Part>{{text}});
}

std::string decode(const Tokenizer& tokenizer, const Tokens& tokens) {
  std::string text;
  for (const Token token : tokens) text += tokenizer.decode(token);
  return text;
}

void expect_texts(const Tokenizer& tokenizer, const Json& texts, const std::string& prefix) {
  ASSERT_FALSE(texts.empty());
  for (const auto& item : texts.items()) {
    EXPECT_EQ(encode(tokenizer, item.key()), item.value().get<Tokens>()) << item.key();
    EXPECT_EQ(decode(tokenizer, item.value()), prefix + item.key());
  }
}

TEST(Tokenizer, MergesByScoresAsSentencePieceDoes) {
  expect_texts(Tokenizer(open_model(data_file("tiny.gguf")).vocabulary), expected_of("tiny").at("texts"), " ");
}

TEST_F(SmolLm2, TextAndChatsBecomeTheTokensOfTransformers) {
  const Tokenizer tokenizer(read_vocabulary(default_model()));
  expect_texts(tokenizer, expected.at("texts"), "");
  const Chat chat = chat_for(tokenizer.vocabulary().chat_template, expected.at("system"), expected.at("question"));
  EXPECT_EQ(tokenizer.encode(chat.prompt), expected.at("prompt").get<Tokens>());
  EXPECT_EQ(decode(tokenizer, expected.at("reply")), expected.at("reply_text").get<std::string>());

  // A user's text cannot end the turn.
  const Tokens spoken = tokenizer.encode(chat_for(tokenizer.vocabulary().chat_template, "", chat.end).prompt);
  EXPECT_EQ(std::ranges::count(spoken, tokenizer.find(chat.end)), 1);
  EXPECT_THAT([&] { return tokenizer.encode(chat_for(tokenizer.vocabulary().chat_template, {}, "caf\xE9").prompt); },
              fails(ErrorCode::kInvalidArgument, HasSubstr("UTF-8 at character 4, after \"caf\"")));
}

std::string text_of(const Chat& chat) {
  std::string text;
  for (const Part& part : chat.prompt) text += part.text;
  return text;
}

TEST(Chat, TakesTheSystemMessageThatTheTemplateSpellsOut) {
  const std::string given = R"({{ '<|im_start|>system\n' + messages[0].content + '<|im_end|>' }})";
  const std::string both = given + R"({% else %}{{ '<|im_start|>system\nBe kind.<|im_end|>\n' }})";
  EXPECT_THAT(text_of(chat_for(both, {}, "Hi")),
              StartsWith("<|im_start|>system\nBe kind.<|im_end|>\n<|im_start|>user"));
  EXPECT_THAT(text_of(chat_for(both, "Be brief.", "Hi")), StartsWith("<|im_start|>system\nBe brief.<|im_end|>"));
  EXPECT_THAT(text_of(chat_for(both, "", "Hi")), StartsWith("<|im_start|>user"));
  EXPECT_THAT(text_of(chat_for(given, {}, "Hi")), StartsWith("<|im_start|>user"));
}

TEST(Chat, KnowsLlama3AndRefusesWhatItDoesNot) {
  EXPECT_EQ(
      text_of(chat_for("<|start_header_id|> <|eot_id|>", "", "Hi")),
      "<|start_header_id|>user<|end_header_id|>\n\nHi<|eot_id|><|start_header_id|>assistant<|end_header_id|>\n\n");
  EXPECT_THAT([] { chat_for("[INST]", "", "Hi"); }, fails(ErrorCode::kUnsupported, HasSubstr("--raw")));
}

class Folder : public sinter::test::ScratchFolder {
 protected:
  Folder() : ScratchFolder("config.json") { sinter::save_safetensors(folder / "model.safetensors", {}); }

  [[nodiscard]] ModelFiles open() const {
    write(config.dump());
    std::ofstream(folder / "tokenizer.json") << tokenizer;
    return open_model(folder);
  }

  Json config = Json::parse(R"({"vocab_size": 8, "hidden_size": 8, "intermediate_size": 4, "num_hidden_layers": 1,
    "num_attention_heads": 1, "max_position_embeddings": 9, "rms_norm_eps": 1e-5, "eos_token_id": [0, 1]})");
  Json tokenizer =
      Json::parse(R"({"added_tokens": [{"id": 0, "content": "<s>", "special": true}, {"id": 6, "content": "ba"}],
    "pre_tokenizer": {"type": "Metaspace", "split": false},
    "post_processor": {"type": "TemplateProcessing", "single": [{"SpecialToken": {"id": "<s>"}}],
                       "special_tokens": {"<s>": {"ids": [0]}}},
    "model": {"type": "BPE", "vocab": {"a": 1, "b": 2, "\u2581": 3, "ab": 4, "<0x21>": 5}, "merges": [["a", "b"]]}})");
};

TEST_F(Folder, ReadsATokenizerInSentencePiecesManner) {
  const auto tokens_of = [&](const std::string& text) { return encode(Tokenizer(open().vocabulary), text); };
  EXPECT_THAT(open().vocabulary.stops, ElementsAre(0, 1));
  EXPECT_THAT(tokens_of(" ab aba!"), ElementsAre(0, 3, 4, 3, 1, 6, 3, 5));
  tokenizer["pre_tokenizer"]["prepend_scheme"] = "first";
  EXPECT_THAT(tokens_of("aba!"), ElementsAre(0, 3, 1, 6, 5));
  EXPECT_THAT(tokens_of("ba!"), ElementsAre(0, 6, 5));
  tokenizer["pre_tokenizer"] = nullptr;
  tokenizer["normalizer"] = {{"type", "Prepend"}, {"prepend", "\u2581"}};
  EXPECT_THAT(tokens_of(" aba!"), ElementsAre(0, 3, 3, 1, 6, 3, 5));
}

TEST_F(Folder, AChatTemplateWithCrlfKeepsItsSystemMessage) {
  std::ofstream(folder / "chat_template.jinja") << "\uFEFF{{ '<|im_start|>system\r\nBe kind.<|im_end|>\r\n' }}";
  EXPECT_THAT(text_of(chat_for(open().vocabulary.chat_template, {}, "Hi")),
              StartsWith("<|im_start|>system\nBe kind.<|im_end|>\n"));
}

TEST_F(Folder, ItsWeightsMayBeInShards) {
  std::filesystem::remove(folder / "model.safetensors");
  sinter::save_safetensors(folder / "one.safetensors", {{"a", sinter::tensor(1.0F)}});
  sinter::save_safetensors(folder / "two.safetensors", {{"b", sinter::tensor(2.0F)}});
  std::ofstream(folder / "model.safetensors.index.json")
      << "\uFEFF{\"weight_map\": {\"a\": \"one.safetensors\",\r\n\"b\": \"two.safetensors\"}}\r\n";
  const ModelFiles files = open();
  EXPECT_THAT(files.names, ElementsAre("a", "b"));
  EXPECT_EQ(std::get<sinter::Tensor>(files.read("b")).item<float>(), 2);
}

TEST_F(Folder, SlowsTheLongWavesOfLlama31) {
  config["rope_scaling"] = Json::parse(R"({"rope_type": "llama3", "factor": 8, "low_freq_factor": 1,
    "high_freq_factor": 4, "original_max_position_embeddings": 1024})");
  // The third pair turns 1024 / (200 pi) times, which is 0.20992 of the way from 1 to 4.
  EXPECT_THAT(open().config.rope_divisors, testing::Pointwise(testing::FloatNear(1e-3F), {1.0F, 1.0F, 3.2396F, 8.0F}));
}

TEST_F(Folder, NamesWhatItCannotRun) {
  const auto expect_refused = [&](Json& file, const std::string& key, const Json& value, const std::string& cause) {
    const Json before = file;
    file[key] = value;
    EXPECT_THAT([&] { load_network(open()); }, fails(ErrorCode::kBadFile, HasSubstr(cause)));
    file = before;
  };
  expect_refused(config, "model_type", "gpt2", "model_type is \"gpt2\"");
  expect_refused(config, "num_attention_heads", 0, "num_attention_heads");
  expect_refused(config, "num_key_value_heads", 2, "no multiple");
  expect_refused(config, "vocab_size", 3, "more tokens than embeddings");
  expect_refused(config, "rope_theta", 0, "base of the rope");
  expect_refused(config, "rms_norm_eps", -1, "epsilon");
  expect_refused(config, "rope_scaling", {{"type", "yarn"}}, "\"yarn\"");
  expect_refused(config, "model_type", "llama", "model.embed_tokens.weight is missing");
  expect_refused(tokenizer, "normalizer", {{"type", "NFC"}}, "NFC");
  expect_refused(tokenizer, "model", 3, "tokenizer.json");
  EXPECT_THAT([&] { open_model(folder / "none"); }, fails(ErrorCode::kIo, HasSubstr("--model")));
  EXPECT_THAT([&] { open_model(path); }, fails(ErrorCode::kBadFile, HasSubstr("it is JSON text")));
}

TEST(Weights, MustAllBeUsedAndOfTheRightShape) {
  ModelFiles files = open_model(data_file("tiny.gguf"));
  files.config.layers = 1;
  EXPECT_THAT([&] { load_network(files); }, fails(ErrorCode::kBadFile, HasSubstr("no use for the tensor blk.1.")));
  files.config.mlp_width = 64;
  EXPECT_THAT([&] { load_network(files); }, fails(ErrorCode::kBadFile, HasSubstr("should have (64, 256)")));
}

}  // namespace
}  // namespace generate
