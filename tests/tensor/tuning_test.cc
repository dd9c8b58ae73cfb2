// Tuning, by a clock whose readings the tests decide; and by the device's own, of whose readings they assume nothing.
#include "tensor/tuning.h"

#include <cmath>
#include <sstream>

#include "gmock/gmock.h"
#include "passes/tuning/referee.h"
#include "tensor/stopwatch.h"
#include "tests/extension/host_kernels.h"
#include "tests/runtime/scoped_settings.h"
#include "tests/runtime/throws.h"
#include "tests/support/reference.h"

namespace sinter::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using Tensors = std::vector<Tensor>;
using Pace = std::function<double(const Trial&)>;

constexpr double kAmple = 1e6;

// Each gives a number of its own, which shows that it ran. The cost model thinks them a little slow.
const bool kRegistered = [] {
  const auto add = [](const char* op, const char* name, float mark, double efficiency) {
    Kernel kernel = map_kernel(op, name, [mark](float, const OpAttributes&) { return mark; });
    kernel.efficiency = efficiency;
    register_kernel(kernel);
  };
  add("log10", "first", 11, 0.9);
  add("log10", "second", 22, 0.8);
  add("doubled", "host", 33, 0.9);
  add("opaque", "host", 44, 1);
  return true;
}();

// Its clock stands still but for a second each time that it is asked for times. A pace of 0 is a failure.
class ScriptedStopwatch final : public Stopwatch {
 public:
  ScriptedStopwatch(Pace pace, std::vector<Trial>& seen) : pace_(std::move(pace)), seen_(seen) {}

  double now() override { return now_; }
  [[nodiscard]] std::size_t compiles_at_once() const override { return 2; }
  std::vector<Samples> time(std::span<const Trial> trials, double /*deadline*/) override {
    ++now_;
    std::vector<Samples> samples;
    for (const Trial& trial : trials) {
      seen_.push_back(trial);
      samples.emplace_back(pace_(trial) > 0 ? 5 : 0, pace_(trial) * 1e-6);
    }
    return samples;
  }

 private:
  Pace pace_;
  std::vector<Trial>& seen_;
  double now_ = 0;
};

bool is_variant(const Trial& trial, int variant) {
  return trial.name.starts_with("variant " + std::to_string(variant) + ",");
}

Pace favouring_variant(int variant) {
  return [variant](const Trial& trial) { return is_variant(trial, variant) ? 80 : 100; };
}

// Whole plans take the sum of their steps.
Pace against_provider(const std::string& slow) {
  return [slow](const Trial& trial) {
    double total = 0;
    for (const Step& step : trial.plan.steps) total += step.provider == slow ? 100 : 1;
    return total;
  };
}

Pace favouring_summary(const std::string& text) {
  return [text](const Trial& trial) {
    const auto has_it = [&](const Step& step) { return step.operation->summary().starts_with(text); };
    return std::ranges::any_of(trial.plan.steps, has_it) ? 1 : 100;
  };
}

std::vector<std::string> providers_of(const Explanation& explanation) {
  std::vector<std::string> names;
  names.reserve(explanation.segments.size());
  for (const ExplainedSegment& segment : explanation.segments) names.push_back(segment.provider);
  return names;
}

Tensor input(const Shape& shape, DType dtype = f32) {
  static std::uint64_t seed = 0;
  return random_tensor(shape, dtype, ++seed);
}

// No plan stays in memory, so each evaluation finds what a new process would: the folder, if there is one.
class TuningTest : public testing::Test {
 protected:
  TuningTest() { set_cache_dir(""); }
  ~TuningTest() override {
    set_tuning({});
    for (const Device device : {default_device(), Device::cpu()}) {
      set_stopwatch(DeviceContext::open(device), make_stopwatch);
    }
  }

  void script(double budget, const Pace& pace) {
    seen.clear();
    set_tuning({.seconds = budget, .progress = nullptr});
    for (const Device device : {default_device(), Device::cpu()}) {
      set_stopwatch(DeviceContext::open(device),
                    [this, pace](DeviceContext&) { return std::make_unique<ScriptedStopwatch>(pace, seen); });
    }
  }

  void use_disk() { set_cache_dir(folder.path()); }

  void check_every_variant(const std::function<Tensor()>& record) {
    int variant = 1;
    for (;; ++variant) {
      script(kAmple, favouring_variant(variant));
      const Tensor y = record();
      const Explanation explanation = explain(y);
      if (std::ranges::none_of(seen, [&](const Trial& trial) { return is_variant(trial, variant); })) break;
      EXPECT_LT(explanation.tuned_seconds, explanation.untuned_seconds) << explanation;
      EXPECT_TRUE(matches_interpreter({y})) << explanation;
    }
    variants_checked += variant - 1;
  }

  [[nodiscard]] Tensor chain() const { return sin(x) * 3 + x; }

  ScopedCacheDir folder;
  ScopedLimits no_plans{{.cached_plans = 0}};
  std::vector<Trial> seen;
  int variants_checked = 0;
  const Tensor x = input({40001});
};

TEST_F(TuningTest, EveryTileOfAMatmulGivesRightValues) {
  const bool on_cpu = default_device() == Device::cpu();
  const Shape left = on_cpu ? Shape{13, 801} : Shape{70, 37};
  const Shape right = on_cpu ? Shape{801, 261} : Shape{37, 67};
  check_every_variant([&] { return matmul(input(left), input(right)) + input({right[1]}); });
  if (default_device().kind == DeviceKind::kCuda) {
    check_every_variant([] { return linear(input({264, 328}, bf16), input({272, 328}, bf16), input({272}, bf16)); });
  }
  EXPECT_GE(variants_checked, 3);
}

TEST_F(TuningTest, EveryVariantOfALoopOrAReductionGivesRightValues) {
  check_every_variant([&] { return chain(); });
  check_every_variant([] { return softmax(input({35, 1000}), -1); });
  check_every_variant([] { return sum(input({70, 520}), -1); });
  check_every_variant([] { return max(input({150, 252}), 0); });
  EXPECT_GE(variants_checked, 6);
}

TEST_F(TuningTest, ItIsOffUnlessThereIsABudget) {
  script(0, favouring_variant(1));
  EXPECT_THAT(explain(chain()).contests, IsEmpty());
  eval(chain());
  EXPECT_THAT(seen, IsEmpty());
}

TEST_F(TuningTest, ExplainAndStatsShowTheWinnerAndBothTimes) {
  script(kAmple, favouring_variant(1));
  const Stats before = stats();
  const Explanation explanation = explain(chain());
  EXPECT_DOUBLE_EQ(explanation.untuned_seconds, 100e-6);
  EXPECT_DOUBLE_EQ(explanation.tuned_seconds, 80e-6);
  EXPECT_THAT(explanation.text(),
              AllOf(HasSubstr("Tuned from 100.00 us to 80.00 us"), HasSubstr("op by op, unfused x3"),
                    HasSubstr("*  80.00 us  variant 1, " + explanation.segments[0].summary),
                    HasSubstr("elementwise to f32(40001) at ")));
  EXPECT_EQ(stats().plans_tuned, before.plans_tuned + 1);
  EXPECT_EQ(stats().candidates_timed, before.candidates_timed + std::ssize(seen));
  EXPECT_NEAR(stats().untuned_seconds - before.untuned_seconds, 100e-6, 1e-12);
  EXPECT_NEAR(stats().tuned_seconds - before.tuned_seconds, 80e-6, 1e-12);
  EXPECT_THAT((std::ostringstream() << stats()).str(), HasSubstr(" tuned_seconds="));
}

TEST_F(TuningTest, TheUnfusedFormAndLosingBidsCanWin) {
  const auto record = [] { return softmax(input({9, 300}) * 2, -1); };
  ASSERT_THAT(providers_of(explain(record())), ElementsAre("reduce_broadcasted"));

  script(kAmple, against_provider("reduce_broadcasted"));
  Tensor y = record();
  EXPECT_THAT(providers_of(explain(y)), Not(Contains("reduce_broadcasted")));
  EXPECT_TRUE(matches_interpreter({y}));

  script(kAmple, [](const Trial& trial) { return trial.plan.steps[0].provider == kUnfusedProvider ? 1 : 100; });
  y = record();
  EXPECT_THAT(providers_of(explain(y)), Each("unfused"));
  EXPECT_TRUE(matches_interpreter({y}));
}

TEST_F(TuningTest, ARegisteredKernelThatLostItsBidCanWin) {
  const Tensor hundreds = floats(std::vector<float>(999, 100));
  const auto result = [&] { return log10(hundreds).to_vector<float>()[0]; };
  EXPECT_FLOAT_EQ(result(), 2);
  script(kAmple, favouring_summary("kernel \"first\""));
  EXPECT_EQ(result(), 11);
  script(kAmple, [](const Trial& trial) {
    return favouring_summary("kernel \"second\"")(trial) + favouring_summary("kernel")(trial);
  });
  EXPECT_EQ(result(), 22);
}

TEST_F(TuningTest, ANamedOpGoesTheFasterWay) {
  const auto twice = [](std::span<const Tensor> in, const OpAttributes&) { return Tensors{in[0] + in[0]}; };
  const CustomOp doubled = custom_op({.name = "doubled", .shape_rule = like_first, .decomposition = twice});
  const Tensor fives = floats(std::vector<float>(999, 5));
  EXPECT_EQ(doubled({fives})[0].to_vector<float>()[0], 10);
  script(kAmple, favouring_summary("kernel"));
  EXPECT_THAT(explain(doubled({fives})).text(), HasSubstr("kernel \"host\" runs, since tuning found it faster"));
  EXPECT_EQ(doubled({fives})[0].to_vector<float>()[0], 33);
}

TEST_F(TuningTest, ANamedOpWithOneWayToRunIsNotTimed) {
  const CustomOp opaque = custom_op({.name = "opaque", .shape_rule = like_first});
  script(kAmple, favouring_variant(1));
  EXPECT_EQ((opaque({floats(std::vector<float>(40001))})[0] + 1).to_vector<float>()[0], 45);
  ASSERT_THAT(seen, Not(IsEmpty()));
  for (const Trial& trial : seen) {
    for (const Step& step : trial.plan.steps) EXPECT_NE(step.provider, kKernelProvider);
  }
}

TEST_F(TuningTest, ACandidateThatFailsOrBarelyWinsIsNotKept) {
  const std::string usual = explain(chain()).segments[0].summary;
  for (const double pace : {0, 99}) {
    script(kAmple, [&](const Trial& trial) { return is_variant(trial, 0) ? 100 : pace; });
    EXPECT_EQ(explain(chain()).segments[0].summary, usual);
  }
}

TEST(Beats, TakesAClearGainInNearlyEveryRound) {
  const Samples drifting = {10, 12, 14, 16, 18};
  EXPECT_TRUE(beats({9, 11, 13, 15, 17}, drifting));
  EXPECT_TRUE(beats({9, 11, 50, 15, 17}, drifting));
  EXPECT_FALSE(beats({5, 6, 15, 8, 19}, drifting));
  EXPECT_FALSE(beats({9.9, 11.9, 13.9, 15.9, 17.9}, drifting));
  EXPECT_FALSE(beats({}, drifting));
}

TEST_F(TuningTest, StepsThatWinAloneAreUndoneIfTheWholePlanLoses) {
  const auto record = [&] { return cos(fusion_barrier(chain())); };
  const std::string usual = explain(record()).segments[0].summary;
  script(kAmple, [](const Trial& trial) { return trial.name == "tuned" ? 101 : favouring_variant(1)(trial); });
  const Explanation explanation = explain(record());
  EXPECT_EQ(explanation.segments[0].summary, usual);
  EXPECT_EQ(explanation.tuned_seconds, explanation.untuned_seconds);
  EXPECT_EQ(explanation.contests.back().subject, "the whole plan");
}

TEST_F(TuningTest, TheCostliestKindComesFirstAndStepsAlikeAreTimedOnce) {
  const Tensor larger = input({50000});
  const auto record = [&] {
    Tensor y = x;
    for (int i = 0; i < 3; ++i) y = fusion_barrier(sin(y) * (i + 2));
    return Tensors{cos(larger), y};
  };
  script(0.5, favouring_variant(1));
  const Explanation explanation = explain(record());
  ASSERT_THAT(seen, Not(IsEmpty()));
  for (const Trial& trial : seen) EXPECT_EQ(trial.inputs[0].elements, x.size());
  EXPECT_EQ(std::ranges::count_if(seen, [](const Trial& trial) { return is_variant(trial, 1); }), 1);
  ASSERT_EQ(explanation.contests.size(), 1);
  EXPECT_EQ(explanation.contests[0].steps, 3);
}

TEST_F(TuningTest, AnotherGraphUsesWhatIsKnownOfItsSteps) {
  script(kAmple, favouring_variant(1));
  eval(chain());
  seen.clear();
  const Tensor held = sin(x);
  EXPECT_DOUBLE_EQ(explain(held * 3 + x).tuned_seconds, 80e-6);
  EXPECT_THAT(seen, IsEmpty());
}

TEST_F(TuningTest, TheWinnerIsRestoredWithThePlanWithOrWithoutABudget) {
  use_disk();
  const auto run = [&] {
    const Profile profile;
    eval(chain());
    return profile.steps().size();
  };
  EXPECT_EQ(run(), 1);
  script(kAmple, against_provider("elementwise"));
  EXPECT_EQ(run(), 3);
  for (const double budget : {kAmple, 2 * kAmple, 0.0}) {
    script(budget, against_provider("unfused"));
    const Stats before = stats();
    EXPECT_EQ(run(), 3);
    EXPECT_EQ(stats().plans_built, before.plans_built);
    EXPECT_THAT(explain(chain()).text(), HasSubstr("Tuned from 100.00 us to 3.00 us"));
    EXPECT_THAT(seen, IsEmpty());
  }
}

TEST_F(TuningTest, OnlyALargerBudgetGoesOnWhereOneEnded) {
  use_disk();
  const Pace pace = against_provider("elementwise");
  script(0.5, pace);
  EXPECT_EQ(explain(chain()).segments.size(), 1);
  script(0.5, pace);
  EXPECT_EQ(explain(chain()).segments.size(), 1);
  EXPECT_THAT(seen, IsEmpty());
  script(kAmple, pace);
  EXPECT_EQ(explain(chain()).segments.size(), 3);
}

TEST_F(TuningTest, ACompiledFunctionIsTunedWhenAskedAndItsSavedProgramStaysSo) {
  const ScopedLimits usual({});
  const auto f = compile([](const Tensor& in) { return cos(in) * 3 + in; });
  const auto launches = [&](const auto& call) {
    const std::int64_t before = stats().kernels_launched;
    EXPECT_NEAR(call().template to_vector<float>()[7], (std::cos(0.5) * 3) + 0.5, 1e-6);
    return stats().kernels_launched - before;
  };
  const Tensor halves = tensor(std::vector<float>(77, 0.5));
  EXPECT_EQ(launches([&] { return f(halves); }), 1);
  script(kAmple, against_provider("elementwise"));
  EXPECT_EQ(launches([&] { return f(halves); }), 3);
  for (const double budget : {kAmple, 0.0}) {
    script(budget, against_provider("unfused"));
    save_program(folder.path() / "f.sinter", f.trace(halves));
    const Program program = load_program(folder.path() / "f.sinter");
    EXPECT_EQ(launches([&] { return program({halves})[0]; }), 3);
    EXPECT_THAT(seen, IsEmpty());
  }
}

TEST_F(TuningTest, OnlyLongTuningReportsItsProgress) {
  std::vector<TuningProgress> reports;
  const auto run = [&](double budget, double interval) {
    script(budget, favouring_variant(1));
    set_tuning({budget, [&](const TuningProgress& progress) { reports.push_back(progress); }, interval});
    reports.clear();
    eval(chain());
  };
  run(kAmple, 1000);
  EXPECT_THAT(reports, IsEmpty());
  run(kAmple, 1);
  ASSERT_GE(reports.size(), 3);
  EXPECT_FALSE(reports.front().finished);
  EXPECT_EQ(reports.front().elapsed_seconds, 1);
  EXPECT_LT(reports.front().contests_done, reports.front().contests);
  EXPECT_TRUE(reports.back().finished && !reports.back().out_of_time);
  EXPECT_EQ(reports.back().contests_done, reports.back().contests);
  EXPECT_EQ(reports.back().candidates_timed, seen.size());
  run(0.5, 1);
  EXPECT_TRUE(reports.back().out_of_time);
  run(1e-12, 1000);
  ASSERT_EQ(reports.size(), 1);
  EXPECT_TRUE(reports.back().out_of_time && reports.back().candidates_timed == 0);

  testing::internal::CaptureStderr();
  Tuning().progress({"cuda:0", 3, 9, 20, 2.04, 30});
  EXPECT_EQ(testing::internal::GetCapturedStderr(),
            "sinter: tuning a plan on cuda:0: 3 of 9 contests, 20 candidates timed, 2.0 of 30 s\n");
}

TEST_F(TuningTest, ACallbackThatThrowsOrUsesTensorsLeavesThemPending) {
  const Tensor y = chain();
  script(kAmple, favouring_variant(1));
  set_tuning({kAmple, [](const TuningProgress&) { throw std::runtime_error("enough"); }, 0});
  EXPECT_THAT([&] { eval(y); }, throws(ErrorCode::kProviderFailed, "progress of tuning threw: enough"));
  set_tuning({kAmple, [](const TuningProgress&) { eval(ones({2})); }, 0});
  EXPECT_THAT([&] { eval(y); }, throws(ErrorCode::kProviderFailed, "waited for in the callback"));
  set_tuning({});
  EXPECT_TRUE(matches_interpreter({y}));
}

TEST_F(TuningTest, ABadSettingIsRefused) {
  EXPECT_THAT([] { set_tuning({.seconds = -1}); }, throws(ErrorCode::kInvalidArgument, "seconds is -1"));
  EXPECT_THAT([] { set_tuning({.seconds = std::nan("")}); }, throws(ErrorCode::kInvalidArgument));
  EXPECT_THAT([] { set_tuning({.seconds = 1, .progress_seconds = -1}); }, throws(ErrorCode::kInvalidArgument));
  EXPECT_EQ(tuning().seconds, 0);
}

TEST_F(TuningTest, MadeUpIndicesAreInRangeAndOtherDataIsNotZero) {
  script(kAmple, favouring_variant(1));
  const Tensor indices = random_tensor({500}, i32, 1, 0, 7);
  explain(take(input({7, 90}), indices, 0) * random_tensor({90}, i16, 2));
  ASSERT_THAT(seen, Not(IsEmpty()));
  ASSERT_EQ(seen.front().inputs.size(), 3);
  for (const TrialInput& each : seen.front().inputs) {
    const Values values = values_of(made_up_data(each), each.dtype);
    ASSERT_EQ(values.size(), each.elements);
    const auto [least, most] = std::ranges::minmax(values);
    EXPECT_TRUE(each.dtype == i32 ? least == 0 && most == 6 : least > 0 && most <= 100 && least < most) << each.dtype;
  }
}

TEST_F(TuningTest, TheDevicesClockLeavesTensorsRandomStreamsAndProfilesAlone) {
  const Tensor table = input({7, 600});
  const Tensor indices = random_tensor({9}, i64, 1, 0, 7);
  const Values table_before = values_of(table);
  const auto run = [&](double budget) {
    random::seed(5);
    const Tensor noise = random::uniform({9, 600});
    eval(noise);
    set_tuning({.seconds = budget, .progress = nullptr});
    Tensor state = input({9, 600});
    state = fusion_barrier(state + take(table, indices, 0)) + noise;  // It may be done in place.
    const Profile profile;
    explain(state);
    EXPECT_THAT(profile.steps(), IsEmpty());
    EXPECT_TRUE(matches_interpreter({state}));
    set_tuning({});
    return values_of(random::uniform({4}));
  };
  const Values untuned = run(0);
  const Stats before = stats();
  EXPECT_EQ(run(kAmple), untuned);
  EXPECT_EQ(values_of(table), table_before);
  EXPECT_GE(stats().candidates_timed, before.candidates_timed + 4);
  EXPECT_GT(stats().untuned_seconds, before.untuned_seconds);
  synchronize();
  EXPECT_EQ(stats().live_bytes, before.live_bytes);
}

}  // namespace
}  // namespace sinter::test
