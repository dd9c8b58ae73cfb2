// ResNet-50 against the logits of timm, which scripts/make_resnet_fixture.py stored, and the plan that it runs by.
// The photo is "Chelsea the cat" by Stefan van der Walt, CC0, from scikit-image's data.
#include <algorithm>
#include <cmath>
#include <iostream>
#include <string>
#include <vector>

#include "examples/classify/classifier.h"
#include "gmock/gmock.h"
#include "sinter/safetensors.h"
#include "sinter/sinter.h"
#include "tests/examples/fixtures.h"

namespace classify {
namespace {

namespace st = sinter;

constexpr double kLogitTolerance = 1e-3;
constexpr std::int64_t kMostKernels = 60;

struct StepCounts {
  // Steps that the image plays no part in.
  std::int64_t on_weights = 0;
  // Other steps that compute nothing.
  std::int64_t moving = 0;
};

StepCounts count_steps(const st::Explanation& plan, const st::Shape& image) {
  std::vector<bool> sees_image;
  const auto any_sees_image = [&](const auto& ids) {
    return std::ranges::any_of(ids, [&](st::NodeId id) -> bool { return sees_image[id]; });
  };
  for (const st::Node& node : plan.graph.nodes) {
    sees_image.push_back(node.op == st::Op::kInput ? node.shape == image : any_sees_image(node.operands));
  }
  const auto only_moves = [&](st::NodeId id) {
    const st::Op op = plan.graph[id].op;
    return op == st::Op::kView || op == st::Op::kConcat || op == st::Op::kConstant;
  };
  StepCounts counts;
  for (const st::ExplainedSegment& segment : plan.segments) {
    if (!any_sees_image(segment.inputs)) {
      ++counts.on_weights;
    } else if (std::ranges::all_of(segment.nodes, only_moves)) {
      ++counts.moving;
    }
  }
  return counts;
}

// Runs the network, and returns how many kernels that took.
std::int64_t expect_logits(const Classifier& classifier, const st::Tensor& input, const std::vector<float>& expected) {
  const std::int64_t before = st::stats().kernels_launched;
  const std::vector<float> logits = classifier.logits(input).to_vector<float>();
  const std::int64_t kernels = st::stats().kernels_launched - before;
  EXPECT_THAT(logits, testing::Pointwise(testing::FloatNear(kLogitTolerance), expected));
  float worst = 0;
  for (std::size_t i = 0; i < logits.size(); ++i) worst = std::max(worst, std::abs(logits[i] - expected.at(i)));
  std::cout << "On " << input.device() << ": " << kernels << " kernels, and a worst error of " << worst << '\n';
  return kernels;
}

class ResNet50 : public testing::Test {
 protected:
  void SetUp() override { common::require_model(model_folder("resnet50"), "resnet50"); }
};

// One test, since a run takes seconds on a software Vulkan device.
TEST_F(ResNet50, GivesTheLogitsOfTheReferenceInFewKernels) {
  const Classifier classifier(model_folder("resnet50"));
  const st::NamedTensors fixture =
      st::load_safetensors(common::data_file("resnet50.safetensors", "SINTER_RESNET50_FIXTURE"));
  const st::Tensor& pixels = fixture.at("pixels");
  const st::Tensor input =
      classifier.normalize({pixels.shape()[0], pixels.shape()[1], pixels.to_vector<std::uint8_t>()});
  st::eval(input);
  const std::vector<float> expected = fixture.at("logits").to_vector<float>();

  const StepCounts steps = count_steps(st::explain(classifier.logits(input)), input.shape());
  EXPECT_LE(steps.moving, 1);
  const std::int64_t first = expect_logits(classifier, input, expected);
  const std::int64_t steady = expect_logits(classifier, input, expected);
  EXPECT_LE(steady, kMostKernels);
  EXPECT_EQ(first - steady, steps.on_weights) << "all the work on weights alone should be done once";
}

}  // namespace
}  // namespace classify
