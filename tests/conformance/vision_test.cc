// Convolution, pooling, upsampling and the norms by channel: small cases against PyTorch (scripts/op_cases/vision.py),
// large convolutions against the interpreter, and the mistakes that the ops report.
#include <algorithm>
#include <cmath>
#include <functional>
#include <span>
#include <string>

#include "gmock/gmock.h"
#include "sinter/sinter.h"
#include "tests/conformance/per_dtype.h"
#include "tests/conformance/pytorch_cases.h"
#include "tests/fusers/fusion_check.h"

namespace sinter::test {
namespace {

TEST(Vision, OpsMatchPyTorch) {
  expect_same_as_pytorch(
      "vision",
      {
          {"conv1d", [](In x) { return conv1d(x[0], x[1], x[2], {.stride = 2, .padding = 3, .dilation = 2}); }},
          {"conv1d unbatched depthwise", [](In x) { return conv1d(x[0], x[1], {}, {.padding = 2, .groups = 3}); }},
          {"conv2d", [](In x) { return conv2d(x[0], x[1], x[2], {.padding = 1}); }},
          {"conv2d pointwise", [](In x) { return conv2d(x[0], x[1], {.stride = 2}); }},
          {"conv2d grouped",
           [](In x) {
             return conv2d(x[0], x[1], x[2], {.stride = {2, 1}, .padding = {0, 4}, .dilation = {1, 2}, .groups = 3});
           }},
          {"conv2d unbatched", [](In x) { return conv2d(x[0], x[1], {}); }},
          {"conv2d depthwise",
           [](In x) { return conv2d(x[0], x[1], x[2], {.stride = {1, 2}, .padding = 1, .groups = 3}); }},
          {"conv2d depthwise bf16", [](In x) { return conv2d(x[0], x[1], x[2], {.padding = 1, .groups = 3}); }},
          {"conv2d i64", [](In x) { return conv2d(x[0], x[1], {}, {.padding = 1}); }},
          {"conv2d empty", [](In x) { return conv2d(x[0], x[1], x[2]); }},
          {"conv_transpose1d",
           [](In x) { return conv_transpose1d(x[0], x[1], x[2], {.stride = 3, .padding = 1, .output_padding = 2}); }},
          {"conv_transpose1d cropped",
           [](In x) { return conv_transpose1d(x[0], x[1], {}, {.stride = 2, .padding = 5, .output_padding = 1}); }},
          {"conv_transpose2d grouped",
           [](In x) {
             return conv_transpose2d(
                 x[0], x[1], x[2],
                 {.stride = {2, 1}, .padding = {1, 0}, .output_padding = 1, .dilation = {1, 2}, .groups = 2});
           }},
          {"conv_transpose2d depthwise",
           [](In x) { return conv_transpose2d(x[0], x[1], {}, {.stride = 2, .padding = 1, .groups = 3}); }},
          {"conv_transpose2d empty", [](In x) { return conv_transpose2d(x[0], x[1], {}, {.stride = 2}); }},
          {"conv_transpose1d halves", [](In x) { return conv_transpose1d(x[0], x[1], {.stride = 4, .padding = 6}); }},
          {"conv_transpose2d phases",
           [](In x) { return conv_transpose2d(x[0], x[1], {.stride = {3, 2}, .padding = {3, 1}, .groups = 2}); }},
          {"max_pool1d",
           [](In x) { return max_pool1d(x[0], 3, {.stride = 2, .padding = 1, .dilation = 2, .ceil_mode = true}); }},
          {"max_pool1d special", [](In x) { return max_pool1d(squeeze(x[0], 0), 2, 2); }},
          {"max_pool2d", [](In x) { return max_pool2d(x[0], 3, {.stride = 2, .padding = 1}); }},
          {"max_pool2d ceil", [](In x) { return max_pool2d(x[0], 2, {.padding = {1, 0}, .ceil_mode = true}); }},
          {"max_pool2d i8", [](In x) { return max_pool2d(x[0], 2, {.stride = {1, 1}, .padding = 1}); }},
          {"max_pool2d empty", [](In x) { return max_pool2d(x[0], 2); }},
          {"avg_pool1d", [](In x) { return avg_pool1d(x[0], 4, {.stride = 3, .padding = 1, .ceil_mode = true}); }},
          {"avg_pool2d", [](In x) { return avg_pool2d(x[0], 3, {.stride = 2, .padding = 1}); }},
          {"avg_pool2d ceil", [](In x) { return avg_pool2d(x[0], {2, 3}, {.ceil_mode = true}); }},
          {"avg_pool2d inside",
           [](In x) {
             return avg_pool2d(x[0], {4, 3},
                               {.stride = 2, .padding = 1, .ceil_mode = true, .count_include_pad = false});
           }},
          {"avg_pool2d bf16", [](In x) { return avg_pool2d(x[0], 2); }},
          {"avg_pool2d empty", [](In x) { return avg_pool2d(x[0], 2, {.ceil_mode = true}); }},
          {"adaptive_avg_pool1d", [](In x) { return adaptive_avg_pool1d(x[0], 4); }},
          {"adaptive_avg_pool2d global", [](In x) { return adaptive_avg_pool2d(x[0], 1); }},
          {"adaptive_avg_pool2d mixed", [](In x) { return adaptive_avg_pool2d(x[0], {5, 3}); }},
          {"adaptive_avg_pool2d larger", [](In x) { return adaptive_avg_pool2d(x[0], {9, 6}); }},
          {"adaptive_avg_pool2d empty", [](In x) { return adaptive_avg_pool2d(x[0], 2); }},
          {"nearest1d whole", [](In x) { return upsample_nearest1d(x[0], {.scale_factor = 3}); }},
          {"nearest1d scale", [](In x) { return upsample_nearest1d(x[0], {.scale_factor = 1.7}); }},
          {"nearest2d whole", [](In x) { return upsample_nearest2d(x[0], {.size = {14, 27}}); }},
          {"nearest2d mixed", [](In x) { return upsample_nearest2d(x[0], {.size = {14, 4}}); }},
          {"nearest2d scale", [](In x) { return upsample_nearest2d(x[0], {.scale_factor = {0.6, 2.3}}); }},
          {"nearest2d same size", [](In x) { return upsample_nearest2d(x[0], {.scale_factor = 1.1}); }},
          {"nearest2d empty", [](In x) { return upsample_nearest2d(x[0], {.size = 5}); }},
          {"bilinear", [](In x) { return upsample_bilinear2d(x[0], {.size = {10, 4}}); }},
          {"bilinear scale", [](In x) { return upsample_bilinear2d(x[0], {.scale_factor = {0.6, 2.3}}); }},
          {"bilinear whole", [](In x) { return upsample_bilinear2d(x[0], {.scale_factor = {2, 3}}); }},
          {"bilinear bf16", [](In x) { return upsample_bilinear2d(x[0], {.scale_factor = 2}); }},
          {"bilinear corners", [](In x) { return upsample_bilinear2d(x[0], {.scale_factor = 1.5}, true); }},
          {"bilinear corners single", [](In x) { return upsample_bilinear2d(x[0], {.size = {1, 5}}, true); }},
          {"bilinear same size", [](In x) { return upsample_bilinear2d(x[0], {.scale_factor = 1.1}); }},
          {"bilinear empty", [](In x) { return upsample_bilinear2d(x[0], {.scale_factor = 2}); }},
          {"batch_norm", [](In x) { return batch_norm(x[0], x[1], x[2], x[3], x[4], 0.01); }},
          {"batch_norm bf16", [](In x) { return batch_norm(x[0], x[1], x[2]); }},
          {"batch_norm own", [](In x) { return batch_norm(x[0], {}, {}, x[1], x[2]); }},
          {"batch_norm empty", [](In x) { return batch_norm(x[0], x[1], x[2]); }},
          {"group_norm", [](In x) { return group_norm(x[0], 2, x[1], x[2]); }},
          {"group_norm plain", [](In x) { return group_norm(x[0], 3, {}, {}, 0.1); }},
          {"group_norm empty", [](In x) { return group_norm(x[0], 1); }},
      });
}

// On CUDA, f16 and bf16 go to the tensor cores, which load channels by 8 where they are so aligned.
class TiledConvolution : public PerDType {
 protected:
  // A device uses its largest tiles only if every compute unit gets one, and an image below makes about four.
  static Tensor images(std::int64_t channels, std::int64_t height, std::int64_t width) {
    return random_tensor({properties(default_device()).compute_units / 4 + 2, channels, height, width}, dtype(), 1);
  }
  static Tensor filters(const Shape& shape) { return random_tensor(shape, dtype(), 2, -0.25, 0.25); }
};

TEST_P(TiledConvolution, SpansSeveralTiles) {
  EXPECT_TRUE(
      matches_interpreter({conv2d(images(16, 15, 17), filters({136, 16, 3, 3}), filters({136}), {.padding = 1}),
                           conv2d(images(3, 29, 33), filters({131, 3, 5, 5}), {}, {.stride = 2, .padding = 2})}));
}

// Between the two, the activations may be stored channels-last.
TEST_P(TiledConvolution, FeedsAnother) {
  const Tensor hidden = relu(conv2d(images(8, 29, 33), filters({16, 8, 1, 1})));
  EXPECT_TRUE(matches_interpreter({conv2d(hidden, filters({136, 16, 3, 3}), {}, {.stride = 2, .padding = 1})}));
}

TEST_P(TiledConvolution, TakesGroupsAndTransposes) {
  EXPECT_TRUE(matches_interpreter(
      {conv2d(images(16, 15, 17), filters({144, 8, 3, 2}), {}, {.padding = 2, .dilation = 2, .groups = 2}),
       conv_transpose2d(images(8, 7, 9), filters({8, 136, 3, 3}), {}, {.stride = 2, .padding = 1}),
       conv_transpose2d(images(16, 7, 9), filters({16, 136, 4, 2}), {.stride = 2, .padding = {1, 0}})}));
}

INSTANTIATE_TEST_SUITE_P(, TiledConvolution, testing::Values(f16, bf16), testing::PrintToStringParamName());

// A copy of the input or of the weight in another order may come first, but the windows are never stored.
TEST(Vision, AConvolutionWithItsEpilogueIsOneMatmul) {
  const Tensor x = data({2, 16, 9, 11});
  const Tensor weight = data({16, 16, 3, 3});
  const Tensor bias = data({16});
  for (const Tensor& y : {relu(conv2d(x, weight, bias, {.padding = 1})), relu(conv_transpose2d(x, weight, bias))}) {
    const Explanation plan = explain(y);
    ASSERT_EQ(plan.segments.back().provider, "matmul") << plan;
    for (const ExplainedSegment& segment : std::span(plan.segments).first(plan.segments.size() - 1)) {
      for (const NodeId id : segment.nodes) EXPECT_EQ(plan.graph[id].op, Op::kView) << plan;
      for (const NodeId id : segment.outputs) EXPECT_LE(plan.graph[id].elements(), x.size()) << plan;
    }
    EXPECT_TRUE(matches_interpreter({y}));
  }
}

TEST(Vision, AStridedTransposedConvolutionMultipliesNoSpacing) {
  const Tensor x = data({2, 16, 9, 11});
  const Tensor y = relu(conv_transpose2d(x, data({16, 8, 4, 4}), data({8}), {.stride = 2, .padding = 1}));
  const Explanation plan = explain(y);
  ASSERT_EQ(plan.segments.back().provider, "matmul") << plan;
  for (const NodeId id : plan.segments.back().nodes) {
    if (plan.graph[id].op != Op::kMatmul) continue;
    EXPECT_EQ(plan.graph.operand(plan.graph[id]).shape.back(), 16 * 2 * 2) << plan;
  }
}

// Bilinear upsampling may first make small tables of its coordinates.
TEST(Vision, TheOtherOpsFuseWithTheirNeighbours) {
  const Tensor x = data({2, 8, 9, 11});
  const Tensor c = data({8});
  for (const Tensor& y :
       {max_pool2d(relu(x), 3, {.stride = 2, .padding = 1}), avg_pool2d(x + 1, 2), adaptive_avg_pool2d(x, 1),
        conv2d(x, data({8, 1, 3, 3}), c, {.padding = 1, .groups = 8}), upsample_nearest2d(x + 1, {.scale_factor = 2}),
        upsample_bilinear2d(x, {.scale_factor = 2}), batch_norm(x, c, abs(c), c, c), group_norm(x, 2, c, c)}) {
    const Explanation plan = explain(relu(y));
    const auto reads_memory = [](const ExplainedSegment& segment) { return !segment.inputs.empty(); };
    EXPECT_EQ(std::ranges::count_if(plan.segments, reads_memory), 1) << plan;
  }
}

TEST(Vision, AConvolutionOfNoChannelsIsItsBias) {
  const Tensor result = conv1d(ones({1, 0, 3}), ones({2, 0, 2}), tensor({1.F, 2.F}, {2}), {.padding = 1});
  EXPECT_TRUE(same_values(values_of(result), {1, 1, 1, 1, 2, 2, 2, 2}));
}

TEST(Vision, BadParametersThrowWhenRecorded) {
  struct Mistake {
    std::function<Tensor()> call;
    ErrorCode code;
    std::string message;
  };
  constexpr ErrorCode kArgument = ErrorCode::kInvalidArgument;
  constexpr ErrorCode kShape = ErrorCode::kShapeMismatch;
  constexpr std::int64_t kLarge = 1000000000;
  const Tensor x = ones({2, 4, 5, 5});
  const Tensor line = ones({2, 4, 5});
  const Tensor w = ones({6, 4, 3, 3});
  const Tensor wt = ones({4, 6, 3, 3});
  const Tensor c = ones({4});
  const Mistake mistakes[] = {
      {[&] { return conv2d(c, w); }, kShape, "conv2d: needs an input of shape (N, C, H, W) or (C, H, W)"},
      {[&] { return conv2d(ones({4, 0, 5}), w); }, kShape, "conv2d: a spatial axis of the input has no elements"},
      {[&] { return conv2d(x, wt); }, kShape, "conv2d: needs a weight of shape (O, 4, KH, KW)"},
      {[&] { return conv1d(line, c); }, kShape, "conv1d: needs a weight of shape (O, 4, K)"},
      {[&] { return conv2d(x, w, c); }, kShape, "conv2d: needs a bias of shape (6)"},
      {[&] { return conv2d(x, w, {}, {.stride = {1, 0}}); }, kArgument, "conv2d: stride (0) must be from 1"},
      {[&] { return conv2d(x, w, {}, {.padding = -1}); }, kArgument, "conv2d: padding (-1) must be from 0"},
      {[&] { return conv2d(x, w, {}, {.padding = INT64_MAX}); }, kArgument, "conv2d: padding (9"},
      {[&] { return conv2d(x, w, {}, {.padding = kLarge}); }, kArgument, "has too many elements"},
      {[&] { return conv2d(x, w, {}, {.dilation = 3}); }, kShape, "spans 7 elements, and the padded input only 5"},
      {[&] { return conv2d(x, w, {}, {.groups = 0}); }, kArgument, "conv2d: groups (0) must be from 1"},
      {[&] { return conv2d(x, w, {}, {.groups = 3}); }, kShape, "conv2d: 4 channels do not make 3 equal groups"},
      {[&] { return conv2d(x, ones({3, 2, 1, 1}), {}, {.groups = 2}); }, kShape, "3 output channels do not make 2"},
      {[&] { return conv2d(x, ones({6, 4, 0, 1})); }, kArgument, "conv2d: the kernel size (0)"},
      {[&] { return conv2d(x > 0, w > 0); }, ErrorCode::kDTypeMismatch, "conv2d: needs a numeric dtype"},
      {[&] { return conv1d(line, ones({6, 4, 3}), {}, {.stride = {1, 2}}); }, kArgument, "stride must be one number"},
      {[&] { return conv_transpose2d(x, w); }, kShape, "needs a weight of shape (4, O / groups, KH, KW)"},
      {[&] { return conv_transpose2d(x, wt, {}, {.output_padding = 1}); }, kArgument,
       "output_padding (1) must be less"},
      {[&] { return conv_transpose2d(x, wt, {}, {.padding = 4}); }, kShape, "padding (4) leaves no result"},
      {[&] { return conv_transpose2d(x, wt, {}, {.stride = kLarge}); }, kArgument, "has too many elements"},
      {[&] { return max_pool2d(x, 0); }, kArgument, "max_pool2d: kernel_size (0)"},
      {[&] { return max_pool2d(x, 6); }, kShape, "max_pool2d: a window spans 6 elements"},
      {[&] { return avg_pool1d(line, 3, {.padding = 2}); }, kArgument, "avg_pool1d: padding (2) must be at most half"},
      {[&] { return adaptive_avg_pool2d(x, {2, -1}); }, kArgument, "adaptive_avg_pool2d: output_size (-1)"},
      {[&] { return upsample_nearest2d(x, {}); }, kArgument, "needs either a size or a scale_factor"},
      {[&] { return upsample_nearest2d(x, {.size = 2, .scale_factor = 2}); }, kArgument, "needs either a size or"},
      {[&] { return upsample_nearest1d(line, {.scale_factor = 0.1}); }, kArgument,
       "scale_factor (0.1) must give a size"},
      {[&] { return upsample_bilinear2d(x, {.scale_factor = NAN}); }, kArgument, "scale_factor (nan)"},
      {[&] { return upsample_bilinear2d(x, {.size = 0}); }, kArgument, "upsample_bilinear2d: size (0)"},
      {[&] { return batch_norm(c, c, c); }, kShape, "batch_norm: needs an input of shape (N, C, ...)"},
      {[&] { return batch_norm(x, c, {}); }, kArgument, "batch_norm: needs both running statistics, or neither"},
      {[&] { return batch_norm(x, c, c, line); }, kShape, "must have the shape (4)"},
      {[&] { return batch_norm(x, c, c, {}, {}, -1); }, kArgument, "batch_norm: eps (-1)"},
      {[&] { return group_norm(x, 3); }, kShape, "group_norm: 4 channels do not make 3 equal groups"},
      {[&] { return group_norm(x, 0); }, kArgument, "group_norm: 4 channels do not make 0 equal groups"},
  };
  for (const Mistake& mistake : mistakes) {
    using testing::HasSubstr;
    EXPECT_THAT(mistake.call, testing::Throws<Error>(testing::AllOf(
                                  testing::Property(&Error::code, mistake.code),
                                  testing::Property(&Error::what, testing::AllOf(HasSubstr(mistake.message),
                                                                                 HasSubstr("vision_test.cc:"))))));
  }
}

}  // namespace
}  // namespace sinter::test
