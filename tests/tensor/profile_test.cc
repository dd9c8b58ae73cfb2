// Measured explanations and profiles. No test here depends on how long anything takes.
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "gmock/gmock.h"
#include "nlohmann/json.hpp"
#include "sinter/sinter.h"

namespace sinter {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

Tensor stored(const Shape& shape, float value) {
  return tensor(std::vector<float>(element_count(shape), value), shape);
}

TEST(MeasuredExplanation, GivesEachSegmentATimeAndAFloor) {
  const Tensor y = softmax(matmul(stored({64, 96}, 1), stored({96, 80}, 2)));
  const Explanation explanation = explain(y, {.measure = true});
  ASSERT_EQ(explanation.segments.size(), 2);
  const ExplainedSegment& rows = explanation.segments[1];
  EXPECT_GT(explanation.segments[0].measured_seconds, 0);
  EXPECT_GT(rows.measured_seconds, 0);
  EXPECT_DOUBLE_EQ(explanation.measured_seconds, explanation.segments[0].measured_seconds + rows.measured_seconds);
  EXPECT_DOUBLE_EQ(rows.floor_seconds, 2 * 64 * 80 * 4 / explanation.copy_bytes_per_second);
  EXPECT_THAT(explanation.text(), HasSubstr("% of the floor's speed"));
  EXPECT_THAT(explain(y).text(), Not(HasSubstr("floor")));
}

TEST(Explanation, ListsEachSegmentsCodeOnlyIfAsked) {
  const Tensor y = sqrt(stored({1000}, 4));
  EXPECT_TRUE(explain(y).segments.at(0).kernels.empty());
  const std::vector<ExplainedKernel> kernels = explain(y, {.code = true}).segments.at(0).kernels;
  ASSERT_EQ(kernels.size(), 1);
  EXPECT_THAT(kernels[0].name, HasSubstr("loop_sqrt"));
  EXPECT_THAT(kernels[0].code, HasSubstr(y.device().kind == DeviceKind::kCuda ? ".entry" : "f32 = sqrt(v"));
}

TEST(MeasuredExplanation, LeavesTheTensorsPendingAndTheirInputsWhole) {
  const Tensor y = stored({1000}, 1) + 1;  // A real run overwrites the input.
  ASSERT_EQ(explain(y, {.measure = true}).segments.size(), 1);
  EXPECT_EQ(explain(y).segments.size(), 1);
  EXPECT_THAT(y.to_vector<float>(), testing::Each(2));
  EXPECT_TRUE(explain(y, {.measure = true}).segments.empty());
}

TEST(Profile, ListsEvaluationsAndCompiledCallsInOrder) {
  const Tensor x = stored({32, 300}, 1);
  const auto normalize = compile([](const Tensor& t) { return t / sum(t, 1, true); });
  const Profile profile;
  eval(tanh(x));
  std::thread([&] { eval(exp(x)); }).join();
  const Tensor y = normalize(x);

  const std::vector<ProfiledStep> steps = profile.steps();
  ASSERT_EQ(steps.size(), 2);
  EXPECT_THAT(steps[0].kernels, ElementsAre("sinter_loop_tanh_f32"));
  EXPECT_EQ(steps[1].provider, "reduce_broadcasted");
  EXPECT_EQ(steps[1].device, properties(y.device()).name);
  EXPECT_EQ(steps[1].run, 1);
  EXPECT_GT(steps[0].seconds, 0);
  EXPECT_GE(steps[1].start, steps[0].start + steps[0].seconds - 1e-9);
}

TEST(Profile, OutlastsManyRunsAndYieldsToAnInnerOne) {
  Tensor x = stored({8}, 0);
  const Profile outer;
  for (int i = 0; i < 300; ++i) eval(x = x + 1);
  {
    const Profile unread;
    eval(x = x + 1);
  }
  eval(x = x + 1);
  EXPECT_EQ(outer.steps().size(), 301);
  EXPECT_THAT(x.to_vector<float>(), testing::Each(302));
}

TEST(Profile, CanBeReplacedWhileItLivesAndEndOnAnotherThread) {
  const Tensor x = stored({8}, 0);
  std::unique_ptr<Profile> profile;
  for (int round = 0; round < 3; ++round) {
    profile = std::make_unique<Profile>();
    eval(x + 1);
    EXPECT_EQ(profile->steps().size(), 1);
  }
  std::thread([&] { profile.reset(); }).join();
  EXPECT_EQ(sum(x + 1).item<float>(), 8);
}

TEST(Profile, IsWrittenAsAChromeTrace) {
  const Profile profile;
  EXPECT_TRUE(nlohmann::json::parse(profile.chrome_trace()).at("traceEvents").empty());
  eval(-stored({100}, 1));
  const nlohmann::json events = nlohmann::json::parse(profile.chrome_trace()).at("traceEvents");
  ASSERT_EQ(events.size(), 2);
  EXPECT_EQ(events[0].at("args").at("name"), properties(default_device()).name);
  EXPECT_EQ(events[1].at("ph"), "X");
  EXPECT_EQ(events[1].at("name"), "sinter_loop_negative_f32");
  EXPECT_EQ(events[1].at("tid"), events[0].at("tid"));
  EXPECT_NEAR(events[1].at("dur").get<double>(), 1e6 * profile.steps()[0].seconds, 1e-6);
}

}  // namespace
}  // namespace sinter
