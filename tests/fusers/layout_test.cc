// The `nhwc_relayout` provider: what runs, what runs only once, and that layout shows in no result.
#include <cstdlib>
#include <functional>
#include <future>
#include <iostream>
#include <limits>
#include <random>

#include "gmock/gmock.h"
#include "tests/fusers/fusion_check.h"

namespace sinter {
namespace {

using testing::ElementsAre;
using Tensors = std::vector<Tensor>;
using Net = std::function<Tensor()>;

constexpr std::int64_t kWidth = 8;

Tensor filters(std::int64_t size, DType dtype = f32, std::int64_t inputs = kWidth) {
  return data({kWidth, inputs, size, size}, dtype);
}

Tensor convolved(Tensor x, const Tensor& weight, std::int64_t groups = 1) {
  return conv2d(std::move(x), weight, {}, {.padding = weight.shape().back() / 2, .groups = groups});
}

/// The kernels that the net launches. Its result must be the interpreter's.
std::int64_t launches(const Net& net) {
  const Tensors outputs = {net()};
  const test::Reference reference(outputs);
  const std::int64_t before = stats().kernels_launched;
  eval(outputs).wait();
  const std::int64_t launched = stats().kernels_launched - before;
  EXPECT_TRUE(reference.matches(outputs));
  return launched;
}

/// The providers of the steps that every run takes. One that only moves data counts as "copy".
std::vector<std::string> steady_steps(const Explanation& explanation) {
  const auto moves = [&](NodeId id) { return explanation.graph[id].op_class() <= OpClass::kMovement; };
  std::vector<std::string> steps;
  for (const ExplainedSegment& segment : explanation.segments) {
    if (segment.summary.ends_with("runs once")) continue;
    steps.push_back(std::ranges::all_of(segment.nodes, moves) ? "copy" : segment.provider);
  }
  return steps;
}

TEST(Relayout, EachConvolutionTakesInItsNormItsResidualAndItsRelu) {
  for (const DType dtype : {f32, bf16}) {
    const Tensor x = data({2, 3, 8, 8}, dtype);
    const Tensors weights = {filters(3, dtype, 3), filters(1, dtype), filters(3, dtype), data({4, kWidth}, dtype)};
    Tensors statistics;
    for (int i = 0; i < 12; ++i) statistics.push_back(test::random_tensor({kWidth}, dtype, i, 0.5, 2));
    const auto layer = [&](std::size_t i, Tensor input) {
      const Tensor* own = &statistics[4 * i];
      return batch_norm(convolved(std::move(input), weights[i]), own[0], own[1], own[2], own[3]);
    };
    const auto net = [&] {
      const Tensor stem = max_pool2d(relu(layer(0, x)), 3, {.stride = 2, .padding = 1});
      const Tensor block = relu(layer(2, relu(layer(1, stem))) + stem);
      return linear(squeeze(adaptive_avg_pool2d(block, 1), {2, 3}), weights[3]);
    };
    const Explanation explanation = explain({net()});
    SCOPED_TRACE(explanation.text());
    EXPECT_THAT(explanation.text(), testing::HasSubstr("won: nhwc_relayout at "));
    std::vector<std::string> steps = steady_steps(explanation);
    EXPECT_EQ(launches(net), std::ssize(explanation.segments));
    EXPECT_EQ(launches(net), std::ssize(steps));
    if (steps.front() == "copy") steps.erase(steps.begin());  // So small an input is not worth a launch on a GPU.
    EXPECT_THAT(steps, ElementsAre("matmul", "reduce", "matmul", "matmul", "reduce", "matmul"));
    // Overlapping windows would compute the norm several times over.
    for (const ExplainedSegment& segment : explanation.segments) {
      const auto has = [&](std::string_view tag) {
        return std::ranges::any_of(segment.nodes, [&](NodeId id) { return explanation.graph[id].tag == tag; });
      };
      EXPECT_FALSE(has("max_pool2d") && has("batch_norm"));
    }
  }
}

TEST(Relayout, AChangeOfLayoutFoldsIntoItsProducerOrItsConsumer) {
  constexpr std::int64_t kSide = 256;
  const Tensor x = data({1, kWidth, kSide, kSide});
  const Tensor w = filters(3);
  const auto steps = [](const Tensor& y) { return steady_steps(explain({y})); };
  EXPECT_THAT(steps(relu(convolved(x, w))), ElementsAre("copy", "matmul"));
  EXPECT_THAT(steps(max_pool2d(convolved(x * 2, w), 2)), ElementsAre("elementwise", "matmul", "reduce"));
  EXPECT_THAT(steps(conv2d(relu(convolved(x, w)), w, {}, {.stride = 2, .padding = 1})),
              ElementsAre("copy", "matmul", "matmul"));
  EXPECT_THAT(steps(convolved(permute_dims(reshape(x, {1, kSide, kSide, kWidth}), {0, 3, 1, 2}), w)),
              ElementsAre("matmul"));
  EXPECT_THAT(steps(convolved(reshape(x, {2, kWidth, kSide / 2, kSide}), w)), ElementsAre("copy", "matmul"));

  const Tensor unbatched = data({kWidth, kSide, kSide});
  EXPECT_THAT(steps(conv2d(relu(conv2d(unbatched, w)), w)), ElementsAre("copy", "matmul", "matmul"));

  const Tensor product = matmul(reshape(x, {-1, 4}), data({4, 4}));
  const Explanation reshaped = explain({convolved(reshape(product, x.shape()), w)});
  EXPECT_THAT(steady_steps(reshaped), ElementsAre("matmul", "matmul"));
  EXPECT_EQ(reshaped.graph[reshaped.segments[0].outputs[0]].shape, (Shape{1, kSide, kSide, kWidth}));

  const Explanation padded = explain({convolved(astype(slice(x, 1, 0, 3), bf16), filters(3, bf16, 3))});
  EXPECT_THAT(steady_steps(padded), ElementsAre("elementwise", "matmul"));
  EXPECT_EQ(padded.graph[padded.segments[0].outputs[0]].shape, (Shape{1, kSide, kSide, 8}));
}

TEST(Relayout, ActivationsStayChannelsLastBetweenConvolutions) {
  const Tensor x = data({2, kWidth, 6, 6});
  const Tensor w = filters(3);
  const Tensor depthwise = filters(3, f32, 1);
  const std::function<Tensor(const Tensor&)> middles[] = {
      [](const Tensor& h) { return avg_pool2d(h, 2); },
      [](const Tensor& h) { return upsample_nearest2d(h, {.scale_factor = 2}) * 2; },
      [](const Tensor& h) { return upsample_bilinear2d(h, {.size = 7}); },
      [](const Tensor& h) { return concat({slice(h, 1, 4, 8), exp(slice(h, 1, 0, 4))}, 1); },
      [](const Tensor& h) { return h * sigmoid(mean(h, {2, 3}, true)); },
      [](const Tensor& h) { return batch_norm(h, {}, {}); },
      [](const Tensor& h) { return group_norm(h, 2); },
      [&](const Tensor& h) { return convolved(h, depthwise, kWidth); },
  };
  for (const auto& middle : middles) {
    const Explanation explanation = explain({convolved(middle(relu(convolved(x, w))), w)});
    for (const ExplainedSegment& segment : explanation.segments) {
      for (const NodeId id : segment.outputs) {
        const Node& node = explanation.graph[id];
        const bool is_activation = node.shape.size() > 2 && node.shape[0] == 2 && node.elements() > 2 * kWidth;
        if (!is_activation || id == explanation.graph.outputs[0]) continue;
        EXPECT_NE(node.shape[1], kWidth) << explanation;
        EXPECT_NE(node.shape[1], 2) << explanation;
      }
    }
  }
}

TEST(Relayout, PaddedChannelsAddNothingBesideNanAndInfinity) {
  constexpr long double kInfinity = std::numeric_limits<long double>::infinity();
  const Tensor x = test::tensor_of({1, kInfinity, 3, NAN, 1, 1, 1, 1, 2, 2, 2, 2}, {1, 3, 2, 2}, f16);
  const Tensor w = test::tensor_of({1, 2, 4, 1, -kInfinity, 1}, {2, 3, 1, 1}, f16);
  EXPECT_TRUE(
      test::same_values(test::values_of(conv2d(x, w)), {11, kInfinity, 13, NAN, -kInfinity, NAN, -kInfinity, NAN}));
}

TEST(Relayout, PositionsAreLogical) {
  const Tensor identity = test::tensor_of({1, 0, 0, 1}, {2, 2, 1, 1}, f32);
  const Tensor x = test::tensor_of({0, 0, 1, 1, 0, 0, 0, 0}, {1, 2, 2, 2}, f32);
  EXPECT_EQ(argmax(mean(relu(conv2d(x, identity)), -1)).item<std::int64_t>(), 1);
  EXPECT_EQ(argmax(relu(conv2d(x, identity))).item<std::int64_t>(), 2);

  const auto noise = [&](const Tensor& zero) {
    random::seed(1);
    return test::values_of(zero + random::uniform(x.shape()));
  };
  EXPECT_EQ(noise(conv2d(x, identity) * 0), noise(x * 0));
}

TEST(Relayout, AHeldActivationIsReadInItsOwnOrder) {
  const Tensor w = filters(3);
  const Tensors held = {relu(convolved(data({2, kWidth, kWidth, kWidth}), w))};
  const test::Reference reference(held);
  eval(convolved(held[0], w));
  EXPECT_TRUE(reference.matches(held));
}

class KeptWeights : public testing::Test {
 protected:
  // The matmul alone, since the input is channels-last already.
  static constexpr int kSteady = 1;

  [[nodiscard]] std::int64_t launches_with(const Tensor& weight) const {
    return launches([&] { return convolved(x_, weight); });
  }

  static Tensor images(std::int64_t count) { return moveaxis(data({count, 4, 4, kWidth}), 3, 1); }

  Tensor x_ = images(2);
  Tensor w_ = filters(3);
};

TEST_F(KeptWeights, ServeOtherPlansAndThreadsButNoOtherViewOfTheBuffer) {
  EXPECT_EQ(launches_with(w_), kSteady + 1);
  EXPECT_EQ(launches([&] { return convolved(images(3), w_); }), kSteady);
  EXPECT_EQ(std::async(std::launch::async, [&] { return launches_with(w_); }).get(), kSteady);
  EXPECT_EQ(launches_with(flip(w_, 2)), kSteady + 1);
  EXPECT_EQ(launches_with(flip(w_, 2)), kSteady);
  EXPECT_EQ(launches_with(w_), kSteady);
}

TEST_F(KeptWeights, AreMadeOnceWhenThreadsRaceForThem) {
  const Tensors expected = {convolved(x_, w_)};
  const test::Reference reference(expected);
  const std::int64_t before = stats().kernels_launched;
  std::vector<std::future<bool>> threads(4);
  for (auto& thread : threads) {
    thread = std::async(std::launch::async, [&] { return bool{reference.matches(Tensors{convolved(x_, w_)})}; });
  }
  for (auto& thread : threads) EXPECT_TRUE(thread.get());
  EXPECT_EQ(stats().kernels_launched - before, 4 * kSteady + 1);
}

TEST_F(KeptWeights, GoWithTheirBufferWhoseAddressThenMeansNothing) {
  synchronize();
  const std::int64_t before = stats().live_bytes;
  for (int i = 0; i < 3; ++i) EXPECT_EQ(launches_with(filters(3)), kSteady + 1);
  synchronize();
  EXPECT_EQ(stats().live_bytes, before);
}

TEST_F(KeptWeights, FollowAWeightThatIsUpdatedInPlace) {
  for (int i = 0; i < 3; ++i) {
    EXPECT_EQ(launches_with(w_), kSteady + 1);
    w_ = w_ + 1;
    eval(w_);
  }
}

TEST_F(KeptWeights, FollowAScalarAndEachOfTheirSources) {
  for (const double factor : {2, 3}) EXPECT_EQ(launches_with(w_ * factor), kSteady + 1);
  for (int i = 0; i < 2; ++i) {
    const Tensor mask = data({3, 3});
    EXPECT_EQ(launches([&] { return convolved(x_, w_ * mask); }), kSteady + 1);
    EXPECT_EQ(launches([&] { return convolved(x_, w_ * mask); }), kSteady);
  }
}

/// Nets of (N, C, H, W) values whose four extents are equal, so that an axis which is mistaken for another still fits.
class RandomNet {
 public:
  explicit RandomNet(unsigned seed) : random_(seed), dtype_(seed % 3 == 2 ? bf16 : f32) {}

  Tensors record() {
    Tensors values = {convolved(weight(kShape), weight({kSide, kSide, 3, 3}))};
    for (int i = 0; i < kLayers; ++i) values.push_back(layer(values.back(), values[pick(i + 1)]));
    const Tensor& last = values.back();
    const Tensor ends[] = {last, argmax(last, pick(4)), sum(last, {1, 2 + pick(2)}), reshape(last, {kSide, -1})};
    return {ends[pick(4)], values[pick(kLayers)]};
  }

 private:
  static constexpr int kLayers = 5;
  static constexpr std::int64_t kSide = 4;
  inline static const Shape kShape = {kSide, kSide, kSide, kSide};

  int pick(int count) { return static_cast<int>(random_() % count); }
  Tensor weight(const Shape& shape) { return test::random_tensor(shape, dtype_, random_(), -0.5, 0.5); }

  Tensor layer(const Tensor& x, const Tensor& earlier) {
    const int axis = pick(4);
    const std::int64_t groups = 1 << pick(3);
    const Tensor w = weight({kSide, kSide / groups, 3, 3});
    const Tensor v = weight({kSide});
    const Net layers[] = {
        [&] { return relu(convolved(x, w, groups) + earlier); },
        [&] { return conv2d(x, slice(slice(w, 2, 0, 1), 3, 1, 2), v, {.groups = groups}); },
        [&] { return conv_transpose2d(avg_pool2d(x, 2), w, v, {2, 1, 1, 1, groups}); },
        [&] { return upsample_nearest2d(max_pool2d(x, 3, {.stride = 2, .padding = 1}), {.scale_factor = 2}); },
        [&] { return upsample_bilinear2d(slice(x, 2 + axis % 2, 1, 4), {.size = kSide}); },
        [&] { return convolved(concat({slice(x, axis, 1, 4), slice(earlier, axis, 0, 1)}, axis), w, groups); },
        [&] { return convolved(pad(slice(x, axis, 0, 3), axis, 1, 0, 0.5), w, groups); },
        [&] { return x - max(earlier, {axis, (axis + 1) % 4}, true); },
        [&] { return x + mean(earlier, axis); },
        [&] { return convolved(moveaxis(x, axis, 1), w, groups) * flip(earlier, axis); },
        [&] { return convolved(reshape(moveaxis(reshape(x, {kSide, 2, 2, -1}), 1, 2), kShape), w, groups); },
        [&] { return convolved(group_norm(x, groups, v, v), w, groups); },
        [&] { return batch_norm(x, v, abs(v), v, v); },
        [&] { return take(x, test::tensor_of({3, 0, 0, 2}, i32), axis) * v; },
        [&] { return matmul(x, earlier); },
        [&] { return x + convolved(relu(convolved(sum(earlier, axis), w, groups)), w, groups); },
    };
    return layers[pick(std::size(layers))]();
  }

  std::mt19937 random_;
  DType dtype_;
};

/// SINTER_TEST_GRAPHS says how many are tried.
bool random_nets_match_the_interpreter(unsigned usual_count) {
  const char* setting = std::getenv("SINTER_TEST_GRAPHS");
  bool all_match = true;
  for (unsigned seed = 0; seed < (setting != nullptr ? std::stoul(setting) : usual_count); ++seed) {
    const NumericsScope scope({.strict = seed % 4 == 3});
    const testing::AssertionResult result = test::matches_interpreter(RandomNet(seed).record());
    if (!result) std::cerr << "net " << seed << ": " << result.message() << explain(RandomNet(seed).record());
    all_match &= bool{result};
  }
  return all_match;
}

TEST(Relayout, RandomNetsMatchTheInterpreter) { EXPECT_TRUE(random_nets_match_the_interpreter(4)); }

TEST(Relayout, RandomNetsMatchItWithoutTheProviderToo) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // A new process, whose registry is not yet sealed.
  const auto run = [] {
    remove_provider("nhwc_relayout");
    const bool has_no_bids = explain(RandomNet(0).record()).layouts.empty();
    std::exit(has_no_bids && random_nets_match_the_interpreter(2) ? EXIT_SUCCESS : EXIT_FAILURE);
  };
  EXPECT_EXIT(run(), testing::ExitedWithCode(EXIT_SUCCESS), "");
}

}  // namespace
}  // namespace sinter
