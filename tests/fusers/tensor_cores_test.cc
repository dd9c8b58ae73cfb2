// Every candidate of the schedules that use matrix instructions, against the interpreter. The kernels are generated for
// a device of a few multiprocessors, so that small inputs get large tiles, clusters, and many tiles to a workgroup.
#include <cmath>
#include <functional>
#include <limits>
#include <memory>
#include <set>
#include <string>

#include "gmock/gmock.h"
#include "sinter/fusion.h"
#include "tests/fusers/fusion_check.h"
#include "tests/runtime/scoped_settings.h"

namespace sinter {
namespace {

using testing::Contains;
using testing::HasSubstr;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

struct Choice {
  int compute_units = 1;
  int variant = 0;
  /// Whether to generate what a CUDA device without Hopper's instructions gets.
  bool is_ampere = false;
  /// Whether a step has had such a variant.
  bool exists = false;
} choice;

class ChoosingFuser final : public Fuser {
 public:
  explicit ChoosingFuser(const DeviceProperties& device) : device_(device) {}

  Bid bid(const Auction& auction, NodeId anchor) override {
    if (auction.graph()[anchor].op != Op::kMatmul || !is_half(auction.graph()[anchor].dtype)) return Pass{};
    Bid bid = grow_attention(auction, anchor);
    if (!std::holds_alternative<Offer>(bid)) return grow_segment(auction, anchor);
    std::get<Offer>(bid).efficiency = 1;
    return bid;
  }

  std::unique_ptr<Operation> build(const Graph& graph, const Segment& segment) override {
    DeviceProperties narrow = device_;
    narrow.compute_units = choice.compute_units;
    if (choice.is_ampere) narrow.target.architecture = "sm_80";
    std::unique_ptr<Operation> operation = generate_variant(graph, segment, narrow, choice.variant);
    choice.exists |= operation != nullptr;
    return operation ? std::move(operation) : generate_kernels(graph, segment, narrow);
  }

 private:
  const DeviceProperties& device_;
};

class ChoosingProvider final : public Provider {
 public:
  [[nodiscard]] std::string name() const override { return "choosing"; }
  [[nodiscard]] std::uint32_t revision() const override { return 1; }
  [[nodiscard]] std::unique_ptr<Fuser> make_fuser(const DeviceProperties& device) const override {
    return std::make_unique<ChoosingFuser>(device);
  }
  [[nodiscard]] std::unique_ptr<Operation> restore(ByteView state) const override { return restore_kernels(state); }
};

class TensorCores : public testing::Test {
 protected:
  static void SetUpTestSuite() {
    static const bool once = [] {
      remove_provider("matmul");
      remove_provider("attention");
      register_provider(std::make_shared<ChoosingProvider>());
      return true;
    }();
    ASSERT_TRUE(once);
  }

  void SetUp() override {
    const DeviceProperties& device = properties(default_device());
    if (device.matrix_flops_per_second <= device.flops_per_second) GTEST_SKIP() << "there are no matrix instructions";
    set_cache_dir("");
  }

  [[nodiscard]] bool is_hopper() const {
    return !is_ampere && properties(default_device()).target.architecture == "sm_90";
  }

  /// Calls `check` once for each candidate. It records and evaluates the same ops each time.
  void for_each_candidate(const std::function<std::vector<Tensor>()>& record,
                          const std::function<testing::AssertionResult(const std::vector<Tensor>&)>& check,
                          int compute_units = 4) {
    for (int variant = 0;; ++variant) {
      choice = {compute_units, variant, is_ampere};
      const std::vector<Tensor> outputs = record();
      const Explanation explanation = explain(outputs);
      if (!choice.exists) {
        ASSERT_GT(variant, 0) << explanation;
        return;
      }
      for (const ExplainedSegment& segment : explanation.segments) summaries.insert(segment.summary);
      EXPECT_TRUE(check(outputs)) << explanation;
    }
  }

  void check_all(const std::function<std::vector<Tensor>()>& record, int compute_units = 4) {
    const test::Reference reference(record());
    for_each_candidate(record, [&](const auto& outputs) { return reference.matches(outputs); }, compute_units);
  }

  void expect_on_hopper(std::initializer_list<const char*> phrases) const {
    if (!is_hopper()) return;
    for (const char* phrase : phrases) EXPECT_THAT(summaries, Contains(HasSubstr(phrase)));
  }

  /// For a test of attention, which is then on mma.sync, or on Vulkan on cooperative matrices in any case.
  void leave_out_hopper(bool does) {
    if (does && !is_hopper()) GTEST_SKIP() << "the device has no second way";
    is_ampere = does;
  }

  void expect_attention(const char* kind) const {
    EXPECT_THAT(summaries, Contains(HasSubstr((is_hopper() ? "pipelined_" : "matrix_") + std::string(kind))));
  }

  bool is_ampere = false;
  test::ScopedCacheDir folder;
  test::ScopedLimits no_plans{{.cached_plans = 0}};
  std::set<std::string> summaries;
};

Tensor mild(const Shape& shape, DType dtype = bf16) {
  static std::uint64_t seed = 0;
  Tensor x = random::normal(shape, random::key(++seed), dtype);
  eval(x);
  return x;
}

Tensor stored(Tensor x) {
  eval(x);
  return x;
}

Tensor matrices(std::int64_t count, std::int64_t rows, std::int64_t columns, bool is_transposed, DType dtype) {
  return is_transposed ? matrix_transpose(data({count, columns, rows}, dtype)) : data({count, rows, columns}, dtype);
}

class Transposed : public TensorCores, public testing::WithParamInterface<int> {};
INSTANTIATE_TEST_SUITE_P(EachWay, Transposed, testing::Range(0, 4));

TEST_P(Transposed, RaggedBatchesMatchTheInterpreter) {
  const DType dtype = GetParam() % 3 == 0 ? bf16 : f16;
  const Tensor left = matrices(2, 328, 136, GetParam() % 2 == 1, dtype);
  const Tensor right = matrices(2, 136, 264, GetParam() / 2 == 1, dtype);
  const Tensor residual = data({328, 264}, dtype);
  check_all([&] { return std::vector{matmul(left, right) + residual}; });
  expect_on_hopper({"pipelined_matmul"});
}

TEST_F(TensorCores, ACostlyEpilogueOfOddWidthAndATransposedResult) {
  const Tensor x = mild({777, 72});
  const Tensor weight = mild({251, 72});
  const Tensor bias = mild({251});
  check_all([&] { return std::vector{gelu(linear(x, weight, bias))}; }, 2);
  check_all([&] { return std::vector{matrix_transpose(linear(slice(x, 0, 0, 264), weight))}; }, 2);
  expect_on_hopper({"two teams"});
}

TEST_F(TensorCores, ADeepProductGoesRoundItsStagesManyTimes) {
  const Tensor x = data({264, 1096}, bf16);
  const Tensor weight = data({200, 1096}, bf16);
  check_all([&] { return std::vector{linear(x, weight)}; }, 2);
  expect_on_hopper({"clusters of 2"});
}

TEST_F(TensorCores, ASmallResultIsSplitAlongItsDepth) {
  for (const std::int64_t depth : {8192, 8200}) {
    const Tensor x = mild({33, depth});
    const Tensor weight = mild({40, depth});
    check_all([&] { return std::vector{relu(linear(x, weight))}; }, 16);
  }
  EXPECT_THAT(summaries, Contains(HasSubstr("; then ")));
}

TEST_F(TensorCores, SiblingsShareATile) {
  const Tensor x = mild({300, 136});
  const std::vector weights{mild({200, 136}), mild({200, 136}), mild({200, 136})};
  check_all([&] { return std::vector{silu(linear(x, weights[0])) * linear(x, weights[1])}; });
  const auto by_columns = [&](int i) { return matmul(x, reshape(weights[i], {136, 200})); };
  check_all([&] { return std::vector{by_columns(0), by_columns(1), by_columns(2)}; });
}

TEST_F(TensorCores, OperandsThatNoCopyEngineReads) {
  const Tensor x = data({270, 133}, bf16);
  const Tensor weight = data({133, 261}, bf16);
  check_all([&] { return std::vector{matmul(x, weight)}; }, 2);
  expect_on_hopper({"warpgroup_matmul"});
}

TEST_F(TensorCores, ALargeProductAlignsOperandsOfOddWidth) {
  // Small integers have exact sums, so a product in f32 is the reference.
  const auto integers = [](const Shape& shape) { return stored(clip(round(mild(shape)), -1, 1)); };
  const Tensor odd = integers({2, 1024, 1501});
  const Tensor table = integers({1501, 1024});
  for (const Tensor& left : {odd, matrix_transpose(reshape(odd, {2, 1501, 1024}))}) {
    for (const Tensor& right : {table, matrix_transpose(reshape(table, {1024, 1501}))}) {
      const Tensor expected = stored(astype(matmul(astype(left, f32), astype(right, f32)), bf16));
      for_each_candidate([&] { return std::vector{matmul(left, right)}; },
                         [&](const auto& outputs) {
                           return testing::AssertionResult(all(equal(outputs[0], expected)).template item<bool>());
                         });
    }
  }
  expect_on_hopper({"; then pipelined_matmul"});
}

class Windows : public TensorCores, public testing::WithParamInterface<int> {};
INSTANTIATE_TEST_SUITE_P(EachShape, Windows, testing::Range(0, 4));

TEST_P(Windows, OfAConvolutionMatchTheInterpreter) {
  const ConvOptions options[] = {
      {.padding = 1}, {.stride = 2, .padding = {3, 0}}, {.stride = {1, 3}, .padding = 2, .dilation = 2}, {.stride = 2}};
  const Shape windows[] = {{3, 3}, {5, 2}, {2, 3}, {1, 1}};
  const Tensor images = moveaxis(mild({3, 13, 11, 128}), 3, 1);
  const Tensor filters = moveaxis(mild({40, windows[GetParam()][0], windows[GetParam()][1], 128}), 3, 1);
  check_all([&] { return std::vector{moveaxis(relu(conv2d(images, filters, {}, options[GetParam()])), 1, 3)}; }, 2);
  expect_on_hopper({"of windows"});
}

class Attending : public TensorCores, public testing::WithParamInterface<bool> {
  void SetUp() override {
    TensorCores::SetUp();
    leave_out_hopper(GetParam());
  }
};
INSTANTIATE_TEST_SUITE_P(EachWay, Attending, testing::Bool());

class Heads : public TensorCores, public testing::WithParamInterface<std::tuple<int, bool>> {
 protected:
  void SetUp() override {
    TensorCores::SetUp();
    leave_out_hopper(std::get<bool>(GetParam()));
  }

  const int head = std::get<int>(GetParam());
  const DType dtype = head == 64 ? f16 : bf16;
};
INSTANTIATE_TEST_SUITE_P(EachSize, Heads, testing::Combine(testing::Values(32, 40, 64, 128, 256), testing::Bool()));

TEST_P(Heads, AttendCausallyInGroupsAndUnderAPaddingMask) {
  const Tensor queries = mild({4, 150, head}, dtype);
  const Tensor keys = mild({2, 301, head}, dtype);
  const Tensor values = mild({2, 301, head}, dtype);
  check_all([&] {
    return std::vector{scaled_dot_product_attention(queries, keys, values, {.is_causal = true, .enable_gqa = true})};
  });
  const Tensor visible = stored(arange(301) < reshape(tensor(std::vector<std::int64_t>{0, 277}, {2}), {2, 1, 1}));
  check_all([&] {
    return std::vector{scaled_dot_product_attention(slice(queries, 0, 0, 2), keys, values, {.attn_mask = visible})};
  });
  expect_attention("attention");
}

std::vector<Tensor> attention_gradients(const std::vector<Tensor>& inputs, const AttentionOptions& options) {
  const auto attend = [&](const std::vector<Tensor>& x) {
    return scaled_dot_product_attention(x[0], x[1], x[2], options);
  };
  return grad([&](const std::vector<Tensor>& x) { return sum(attend(x) * inputs[3]); })(
      std::vector(inputs.begin(), inputs.begin() + 3));
}

// The backward pass reads the forward result as it was rounded. This is what that adds to the queries' gradient, and
// all there is of it for a query that sees one key.
Tensor from_rounded_result(const std::vector<Tensor>& inputs, const std::vector<Tensor>& wide,
                           AttentionOptions options) {
  const Tensor rounded = stored(scaled_dot_product_attention(inputs[0], inputs[1], inputs[2], options));
  const Tensor error = scaled_dot_product_attention(wide[0], wide[1], wide[2], options) - rounded;
  options.dropout_p = 0;
  const Tensor mean_key = scaled_dot_product_attention(wide[0], wide[1], wide[1], options);
  return sum(error * wide[3], -1, true) * mean_key / std::sqrt(wide[0].shape().back());
}

// The interpreter's bounds on such a long computation are loose. So this compares with the same gradients in f32.
auto has_wide_gradients(const std::vector<Tensor>& inputs, const AttentionOptions& options) {
  std::vector<Tensor> wide;
  wide.reserve(inputs.size());
  for (const Tensor& input : inputs) wide.push_back(stored(astype(input, f32)));
  std::vector<Tensor> expected = attention_gradients(wide, options);
  expected[0] = expected[0] + from_rounded_result(inputs, wide, options);
  eval(expected);
  return [expected](const std::vector<Tensor>& found) {
    eval(found);
    for (std::size_t i = 0; i < found.size(); ++i) {
      // A few roundings of the largest in each row.
      const Tensor allowed =
          (max(abs(expected[i]), -1, true) + mean(abs(expected[i]))) * (found[i].dtype() == f16 ? 0x1p-7 : 0x1p-4);
      const auto worst = max(abs(astype(found[i], f32) - expected[i]) / allowed).item<double>();
      if (!(worst < 1))
        return testing::AssertionFailure() << "gradient " << i << " errs " << worst << " times too much";
    }
    return testing::AssertionSuccess();
  };
}

TEST_P(Heads, HaveTheGradientsOfWiderOnes) {
  for (const auto& [queries, keys] : {std::pair(301, 301), {150, 392}, {50, 60}}) {
    const std::vector inputs{mild({4, queries, head}, dtype), mild({2, keys, head}, dtype),
                             mild({2, keys, head}, dtype), mild({4, queries, head}, dtype)};
    AttentionOptions options{.is_causal = true, .enable_gqa = true};
    if (keys == 392) {
      const Tensor lengths = reshape(tensor(std::vector<std::int64_t>{0, 277, 392, 1}, {4}), {4, 1, 1});
      options = {.attn_mask = stored(arange(keys) < lengths), .enable_gqa = true};
    }
    for_each_candidate([&] { return attention_gradients(inputs, options); }, has_wide_gradients(inputs, options));
  }
  expect_attention("attention");
  is_ampere |= head > 128;
  expect_attention("chain");
}

TEST_P(Attending, GradientsTakeDropoutAndHeadsOfTwoSizes) {
  for (const auto& [of_keys, of_values, p] : {std::tuple(64, 64, 0.25), {96, 40, 0.0}, {33, 131, 0.25}}) {
    const std::vector inputs{mild({2, 150, of_keys}), mild({2, 200, of_keys}), mild({2, 200, of_values}),
                             mild({2, 150, of_values})};
    const AttentionOptions options{.dropout_p = p, .is_causal = true, .dropout_key = random::key(1)};
    for_each_candidate([&] { return attention_gradients(inputs, options); }, has_wide_gradients(inputs, options));
  }
  EXPECT_THAT(summaries, testing::IsSupersetOf({HasSubstr("matrix_attention"), HasSubstr("matrix_chain")}));
}

TEST_P(Attending, ManyKeysAreSplitAndAResultTransposed) {
  const std::vector x{mild({40, 32}), mild({2100, 32}), mild({2100, 32})};
  check_all([&] { return std::vector{scaled_dot_product_attention(x[0], x[1], x[2])}; }, 16);
  EXPECT_THAT(summaries, Contains(HasSubstr(" parts; then ")));
  const Tensor turned = matrix_transpose(mild({32, 200}));
  check_all([&] { return std::vector{matrix_transpose(scaled_dot_product_attention(turned, turned, turned))}; });
}

// The mask hides row 3 or row 290 from most others, in blocks that they may skip.
TEST_P(Attending, GradientsLetSpecialValuesThroughAsTheSeparateOpsDo) {
  for (const int row : {3, 290}) {
    for (int operand = 0; operand < 4; ++operand) {
      std::vector inputs{mild({300, 8}), mild({300, 8}), mild({300, 8}), mild({300, 8})};
      inputs[operand] = stored(where(equal(reshape(arange(2400), {300, 8}), row * 8), std::nan(""), inputs[operand]));
      const auto record = [&] { return attention_gradients(inputs, {.is_causal = true}); };
      const auto spoiled = [](const std::vector<Tensor>& gradients) { return stored(isnan(stack(gradients))); };
      Tensor expected;
      {
        const FusionScope op_by_op(false);
        expected = spoiled(record());
      }
      for_each_candidate(record, [&](const auto& outputs) {
        eval(outputs);
        return testing::AssertionResult(all(equal(spoiled(outputs), expected)).template item<bool>())
               << "row " << row << " of operand " << operand;
      });
    }
  }
}

TEST_P(Attending, AttentionTakesOneBlockOfKeysABiasAndAWindow) {
  const auto by_heads = [](std::int64_t tokens) { return moveaxis(mild({3, tokens, 3, 32}), 2, 1); };
  const std::vector few{by_heads(60), by_heads(60), by_heads(60), mild({60, 60})};
  check_all([&] {
    return std::vector{moveaxis(scaled_dot_product_attention(few[0], few[1], few[2], {.attn_mask = few[3]}), 1, 2)};
  });
  const Tensor x = mild({520, 32});
  check_all([&] {
    const Tensor distance = expand_dims(arange(520), 1) - arange(520);
    const Tensor scores = matmul(x, matrix_transpose(x)) * 0.125;
    return std::vector{matmul(softmax(where(distance >= 0 && distance < 100, scores, -kInfinity)), x)};
  });
  expect_attention("attention");
}

// The mask hides key 290 from nearly all rows, in a block that they may skip.
TEST_P(Attending, AttentionLetsSpecialValuesThroughAsTheSeparateOpsDo) {
  const auto kinds = [](test::Values values) {
    for (auto& value : values) value = std::isfinite(value) ? 0 : value;
    return values;
  };
  for (const double value : {kInfinity, std::nan("")}) {
    for (int operand = 0; operand < 3; ++operand) {
      std::vector inputs{mild({300, 8}), mild({300, 8}), mild({300, 8})};
      inputs[operand] = stored(where(equal(reshape(arange(2400), {300, 8}), 290 * 8), value, inputs[operand]));
      const auto record = [&] {
        return std::vector{scaled_dot_product_attention(inputs[0], inputs[1], inputs[2], {.is_causal = true})};
      };
      const test::Values expected = kinds(test::interpreted(record()[0]));
      for_each_candidate(record, [&](const auto& outputs) {
        return test::same_values(kinds(test::values_of(outputs[0])), expected) << value << " in operand " << operand;
      });
    }
  }
}

TEST_P(Attending, AttentionDoesNotOverflowWhereTheResultFits) {
  const Tensor x = mild({300, 8});
  const Tensor large = stored(full({300, 8}, 0x1p126, bf16));
  check_all([&] { return std::vector{scaled_dot_product_attention(x * 0, x, large)}; });
}

}  // namespace
}  // namespace sinter
