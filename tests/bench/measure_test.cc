// The benchmark refuses to time what is wrong, or what does not run.
#include "bench/measure.h"

#include <chrono>
#include <cmath>
#include <stdexcept>
#include <thread>

#include "gmock/gmock.h"
#include "sinter/sinter.h"

namespace bench {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

// A workload whose first output should be its input.
Measurement measure_identity(Tensors (*record)(const Tensors&)) {
  const auto verify = [](Check& check) { check.expect_row(0, 0, check.input(0).row(0)); };
  return measure({"identity", {{{64}, sinter::f32}}, record, verify}, {});
}

auto fails(const char* cause) { return ThrowsMessage<std::exception>(HasSubstr(cause)); }

TEST(Measure, CountsTheKernelsAndBytesOfARightResult) {
  const Measurement result = measure_identity([](const Tensors& in) { return Tensors{in[0] * 3 - in[0] * 2}; });
  EXPECT_EQ(result.kernels, 1);
  EXPECT_EQ(result.least_bytes, 2 * 64 * 4);
  EXPECT_EQ(result.peak_bytes, 64 * 4);
  EXPECT_TRUE(result.seconds.has_value());
}

TEST(Measure, LeavesTheHostOutOfTheTimeOnTheDevice) {
  const Measurement result = measure_identity([](const Tensors& in) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    return Tensors{in[0] * 3 - in[0] * 2};
  });
  EXPECT_THAT(result.seconds, testing::Optional(testing::Gt(0.005)));
  EXPECT_THAT(result.device_seconds, testing::Optional(testing::Lt(0.004)));
}

TEST(Measure, RecordsACompiledWorkloadOnce) {
  int recordings = 0;
  const auto record = [&](const Tensors& in) {
    ++recordings;
    return Tensors{in[0] * 3 - in[0] * 2};
  };
  const auto verify = [](Check& check) { check.expect_row(0, 0, check.input(0).row(0)); };
  EXPECT_EQ(measure({"identity", {{{64}, sinter::f32}}, record, verify}, {.quick = true, .compiled = true}).kernels, 1);
  EXPECT_EQ(recordings, 1);
}

TEST(Measure, RefusesAWrongResult) {
  EXPECT_THAT([] { measure_identity([](const Tensors& in) { return Tensors{in[0] * 1.001}; }); },
              fails("wrong result"));
  EXPECT_THAT([] { measure_identity([](const Tensors& in) { return Tensors{in[0] * NAN}; }); }, fails("wrong result"));
}

TEST(Measure, RefusesAnOutputThatWasNotChecked) {
  EXPECT_THAT([] { measure_identity([](const Tensors& in) { return Tensors{in[0], -in[0]}; }); },
              fails("leaves an output out"));
}

TEST(Measure, RefusesCallsThatLaunchNothing) {
  EXPECT_THAT([] { measure_identity([](const Tensors& in) { return in; }); }, fails("launched 0 kernels"));
}

}  // namespace
}  // namespace bench
