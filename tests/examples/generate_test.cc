// The network and the decoding loop of examples/generate, against `transformers`.
#include <algorithm>
#include <cmath>

#include "examples/generate/decoder.h"
#include "gmock/gmock.h"
#include "tests/examples/generate_fixture.h"

namespace generate {
namespace {

namespace st = sinter;
using st::Tensor;

Tokens take(Decoder& decoder, int count) {
  Tokens tokens;
  for (int i = 0; i < count; ++i) {
    tokens.push_back(decoder.next().item<Token>());
    decoder.advance();
  }
  return tokens;
}

TEST_F(SmolLm2, GreedyOutputIsThatOfTransformers) {
  const Llama network = load_network(open_model(default_model()));
  const Tokens prompt = expected.at("prompt");
  Decoder decoder(network, std::ssize(prompt) + 64);
  decoder.read(prompt);
  EXPECT_EQ(take(decoder, 64), expected.at("reply").get<Tokens>());
}

class TinyLlama : public testing::Test {
 protected:
  const ModelFiles files = open_model(data_file("tiny.gguf"));
  const Llama network = load_network(files);
  const Tokens tokens = expected_of("tiny").at("tokens");
};

TEST_F(TinyLlama, QuantizedLogitsAreThoseOfTheDequantizedWeights) {
  const Tensor expected = st::load_npy(data_file("tiny_logits.npy"));
  // Six tokens go through the tiled kernels, and then two one by one through those for vectors.
  KvCache cache = network.empty_cache(64);
  for (const auto& [start, end] : {std::pair(0, 6), {6, 7}, {7, 8}}) {
    const Tensor ids = st::tensor(Tokens(tokens.begin() + start, tokens.begin() + end));
    const Tensor logits = network.logits(network.forward(cache, ids, st::tensor(std::int64_t{start})));
    EXPECT_LT(st::max(st::abs(logits - st::slice(expected, 0, start, end))).item<float>(), 1e-4) << start;
  }
  EXPECT_GT(st::max(st::abs(expected)).item<float>(), 1);
}

TEST_F(TinyLlama, Int8ActivationsChangeTheLogitsALittle) {
  ModelFiles rounding = files;
  rounding.config.int8_activations = true;
  const Llama rounded = load_network(rounding);
  const auto first_logits = st::compile([&](KvCache cache, const Tensor& token) {
    return rounded.logits(rounded.forward(cache, token, st::tensor(std::int64_t{0})));
  });
  const Tensor expected = st::slice(st::load_npy(data_file("tiny_logits.npy")), 0, 0, 1);
  const Tensor error = first_logits(rounded.empty_cache(64), st::tensor({tokens[0]})) - expected;
  // Each of nine vectors is off by about half a percent.
  const auto share = st::sqrt(st::mean(error * error) / st::mean(expected * expected)).item<float>();
  EXPECT_GT(share, 1e-3);
  EXPECT_LT(share, 0.05);
}

TEST_F(TinyLlama, AGrowingContextCompilesAndAllocatesNothingAndIsAsIfItWereRead) {
  constexpr int kLength = 300;  // A long chunk, a short one, and one that is padded.
  Decoder writer(network, kLength + 4);
  writer.read(tokens);
  Tokens prompt = tokens;
  std::ranges::copy(take(writer, 4), std::back_inserter(prompt));
  st::synchronize();
  st::reset_peak_bytes();
  const st::Stats early = st::stats();
  std::ranges::copy(take(writer, kLength - static_cast<int>(prompt.size())), std::back_inserter(prompt));
  st::synchronize();
  const st::Stats late = st::stats();
  EXPECT_EQ(late.kernels_compiled, early.kernels_compiled);
  EXPECT_EQ(late.plans_built, early.plans_built);
  EXPECT_EQ(late.live_bytes, early.live_bytes);
  // Less than a copy of one layer's keys.
  EXPECT_LT(late.peak_bytes - early.live_bytes, kLength * files.config.kv_heads * files.config.head_size * 4);

  Decoder reader(network, kLength + 4);
  reader.read(prompt);
  EXPECT_EQ(take(reader, 4), take(writer, 4));
  EXPECT_THROW(reader.advance(), st::Error);
}

TEST(Sampling, DrawsFromTheLikeliestAsOftenAsTheirSoftmaxSays) {
  constexpr int kDraws = 4000;
  const Tensor logits = st::broadcast_to(st::tensor({0.0F, 4.0F, 1.0F, 2.0F, 1.9F}), {kDraws, 5});
  const Tokens drawn = sample(logits, {.top_k = 2, .temperature = 2}).to_vector<Token>();
  EXPECT_THAT(drawn, testing::Each(testing::AnyOf(1, 3)));
  EXPECT_NEAR(static_cast<double>(std::ranges::count(drawn, 1)) / kDraws, 1 / (1 + std::exp(-1.0)), 0.03);
  EXPECT_THAT(sample(logits, {}).to_vector<Token>(), testing::Each(1));
}

}  // namespace
}  // namespace generate
