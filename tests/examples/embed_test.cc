// MiniLM against the ids and embeddings of sentence-transformers, which scripts/make_fixtures.py stored.
#include <algorithm>
#include <cmath>
#include <iomanip>
#include <iostream>
#include <string>
#include <valarray>
#include <vector>

#include "examples/embed/encoder.h"
#include "gtest/gtest.h"
#include "sinter/safetensors.h"
#include "tests/examples/fixtures.h"

namespace embed {
namespace {

namespace st = sinter;

constexpr double kLeastCosine = 0.9999;

class MiniLm : public testing::Test {
 protected:
  void SetUp() override {
    common::require_model(default_model_folder(), "minilm");
    if (IsSkipped() || HasFatalFailure()) return;
    const st::SafetensorsFile fixture(common::data_file("minilm.safetensors", "SINTER_MINILM_FIXTURE"));
    width = fixture.info("embeddings").shape[1];
    expected = fixture.load("embeddings").to_vector<float>();
    for (std::size_t i = 0; i < expected.size() / width; ++i) {
      const auto bytes = fixture.load("text." + std::to_string(i)).to_vector<std::uint8_t>();
      sentences.emplace_back(bytes.begin(), bytes.end());
      ids.push_back(fixture.load("ids." + std::to_string(i)).to_vector<std::int32_t>());
    }
    ASSERT_FALSE(sentences.empty());
  }

  [[nodiscard]] std::valarray<double> row(const std::vector<float>& matrix, std::size_t index) const {
    std::valarray<double> values(width);
    std::copy_n(&matrix.at(index * width), width, std::begin(values));
    return values;
  }

  // Row i of `embeddings` is that of sentence i.
  void expect_close(const st::Tensor& embeddings, double least_cosine) const {
    const std::vector<float> found = embeddings.to_vector<float>();
    double worst = 1;
    for (std::size_t i = 0; i < found.size() / width; ++i) {
      const std::valarray<double> a = row(found, i);
      const std::valarray<double> b = row(expected, i);
      const double cosine = (a * b).sum() / std::sqrt((a * a).sum() * (b * b).sum());
      EXPECT_GE(cosine, least_cosine) << sentences[i];
      EXPECT_NEAR((a * a).sum(), 1, 1e-5) << sentences[i];
      if (std::isnan(cosine) || cosine < worst) worst = cosine;
    }
    std::cout << "Worst cosine on " << embeddings.device() << ": " << std::setprecision(12) << worst << '\n';
  }

  std::vector<std::string> sentences;
  std::vector<Tokens> ids;
  std::vector<float> expected;
  std::size_t width = 0;
};

TEST_F(MiniLm, TokenIdsAreThoseOfTheReference) {
  const ModelSettings settings = read_settings(default_model_folder());
  const Tokenizer tokenizer(settings.vocabulary, settings.tokenizer);
  for (std::size_t i = 0; i < sentences.size(); ++i) EXPECT_EQ(tokenizer.encode(sentences[i]), ids[i]) << sentences[i];
}

TEST_F(MiniLm, EmbeddingsAreThoseOfTheReference) {
  const st::Tensor embeddings = Encoder(default_model_folder()).embed(ids, 12);
  ASSERT_EQ(embeddings.size(), std::ssize(expected));
  expect_close(embeddings, kLeastCosine);
}

TEST_F(MiniLm, HalfPrecisionStaysClose) {
  expect_close(Encoder(default_model_folder(), st::f16).embed(std::span(ids).first(3)), kLeastCosine);
  expect_close(Encoder(default_model_folder(), st::bf16).embed(std::span(ids).first(3)), 0.999);  // 3 bits fewer.
}

}  // namespace
}  // namespace embed
