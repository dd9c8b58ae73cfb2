// The transformer of examples/train, against the losses that scripts/make_training_fixture.py had PyTorch store.
#include <cmath>
#include <iostream>

#include "examples/train/gpt.h"
#include "gtest/gtest.h"
#include "sinter/sinter.h"

namespace train {
namespace {

namespace st = sinter;

TEST(Gpt, FromTheSameStartHasPyTorchsFirstTwentyLosses) {
  const st::NamedTensors stored = st::load_safetensors(SINTER_TRAINING_FIXTURE);
  const GptConfig config{.vocabulary = 23, .context = 12, .width = 16, .heads = 2, .layers = 2};
  Gpt model = make_gpt(config, [&](const Parameter& parameter) { return stored.at(parameter.name); });
  st::AdamWState state = st::adamw_state(model);
  const auto step = st::compile([](Gpt gpt, st::AdamWState adamw, const st::Tensor& ids) {
    auto [value, gradients] = st::value_and_grad(loss)(gpt, st::squeeze(ids, 0));
    st::adamw_step(gpt, std::move(gradients), adamw, 0.01);
    return std::tuple(std::move(gpt), std::move(adamw), std::move(value));
  });

  const auto expected = stored.at("losses").to_vector<double>();
  ASSERT_EQ(expected.size(), 20);
  double worst = 0;
  for (int i = 0; i < 20; ++i) {
    auto [next_model, next_state, value] =
        step(std::move(model), std::move(state), st::slice(stored.at("batches"), 0, i, i + 1));
    model = std::move(next_model);
    state = std::move(next_state);
    EXPECT_NEAR(value.item<double>(), expected[i], 1e-3) << "step " << i;
    worst = std::max(worst, std::abs(value.item<double>() - expected[i]));
  }
  std::cout << "The worst difference is " << worst << '\n';
}

}  // namespace
}  // namespace train
