// cross_entropy, the optimizers, and gradients at ties and singular points, against PyTorch's.
#include "gtest/gtest.h"
#include "sinter/sinter.h"
#include "tests/conformance/pytorch_cases.h"

namespace sinter::test {
namespace {

using List = std::vector<Tensor>;

// The result, then the gradients of its sum by the floating inputs, which come first.
PyTorchCase with_gradients(std::string_view name, const std::function<Tensor(In)>& function) {
  return {name, [function](In x) {
            const auto integers = std::ranges::find(x, i64, &Tensor::dtype);
            const auto of_floats = [&](List all) {
              all.insert(all.end(), integers, x.end());
              return function(all);
            };
            const auto [result, pullback] = vjp(of_floats, List(x.begin(), integers));
            List all = pullback(ones_like(result));
            all.insert(all.begin(), result);
            return all;
          }};
}

PyTorchCase loss(std::string_view name, const CrossEntropyOptions& options = {}) {
  return with_gradients(name, [options](In x) { return cross_entropy(x[0], x[1], options); });
}

PyTorchCase binary(std::string_view name, Tensor (*op)(Operand, Operand)) {
  return with_gradients(name, [op](In x) { return op(x[0], x[1]); });
}

template <typename Options>
PyTorchCase steps(std::string_view name, const Options& options) {
  return {name, [options](In x) {
            Tensor parameter = x[0];
            SgdState sgd = sgd_state(parameter);
            AdamWState adamw = adamw_state(parameter);
            for (const Tensor& row : split(x[1], 1, 0)) {
              if constexpr (std::is_same_v<Options, SgdOptions>) {
                sgd_step(parameter, reshape(row, {-1}), sgd, 0.1, options);
              } else {
                adamw_step(parameter, reshape(row, {-1}), adamw, 0.1, options);
              }
            }
            return parameter;
          }};
}

TEST(Training, MatchesPyTorch) {
  const CrossEntropyOptions smoothed{.weight = tensor({0.5F, 2.F, 1.F, 3.F}), .label_smoothing = 0.2};
  expect_same_as_pytorch(
      "training",
      {
          loss("mean"),
          loss("one row"),
          loss("images", {.reduction = LossReduction::kNone}),
          loss("ignoring a class", {.ignore_index = 3, .reduction = LossReduction::kSum}),
          loss("weighted and smoothed", smoothed),
          loss("probabilities", smoothed),
          loss("all ignored"),
          loss("a hidden class"),
          steps("sgd", SgdOptions{.weight_decay = 0.1}),
          steps("momentum", SgdOptions{.momentum = 0.9}),
          steps("nesterov", SgdOptions{.momentum = 0.8, .weight_decay = 0.1, .nesterov = true}),
          steps("adamw", AdamWOptions{}),
          steps("adamw with options", AdamWOptions{.beta1 = 0, .beta2 = 0.9, .eps = 0.1, .weight_decay = 0.5}),
          with_gradients("max", [](In x) { return max(x[0]); }),
          with_gradients("max_pool", [](In x) { return max_pool1d(expand_dims(x[0], 0), 3); }),
          with_gradients("prod", [](In x) { return prod(x[0]); }),
          with_gradients("std", [](In x) { return std(x[0], {0}, false, 1); }),
          with_gradients("abs", [](In x) { return abs(x[0]); }),
          with_gradients("relu", [](In x) { return relu(x[0]); }),
          with_gradients("sqrt", [](In x) { return sqrt(x[0]); }),
          with_gradients("clip", [](In x) { return clip(x[0], 0, 1); }),
          binary("maximum", maximum),
          binary("minimum", minimum),
          binary("pow", pow),
          binary("atan2", atan2),
          binary("hypot", hypot),
          binary("copysign", copysign),
          binary("logaddexp", logaddexp),
      });
}

}  // namespace
}  // namespace sinter::test
