// The installed suite must find each way in which a backend can differ from its declarations, and blame nothing else.
// The backends are registered before `main`, and so before the first tensor op.
#include <cmath>
#include <stdexcept>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "sinter/conformance.h"
#include "sinter/routing.h"
#include "tests/conformance/fake_backend.h"

namespace sinter::conformance {
namespace {

using test::register_fake;
using testing::HasSubstr;

OpSet in_f32(std::initializer_list<Op> ops) {
  OpSet set;
  for (const Op op : ops) set.add(op, {f32});
  return set;
}

// A kernel of one f32 operand. It takes its input for dense, whatever it says about views.
Kernel unary(const char* op, float (*function)(float)) {
  const auto run = [function](const KernelCall& call, const KernelBuffers& buffers) {
    for (std::int64_t i = 0; i < element_count(call.outputs[0].shape); ++i) {
      buffers.outputs[0].as<float>()[i] = function(buffers.inputs[0].as<const float>()[i]);
    }
  };
  return {.op = op, .name = "plain", .dtypes = {f32}, .code = HostCode{run}};
}

Kernel negative() {
  return unary("negative", [](float x) { return -x; });
}

void expect_one_failure(Device device, const std::string& check, const std::string& reason) {
  const Report report = check_backend(device);
  EXPECT_FALSE(report.passed());
  ASSERT_EQ(report.failures().size(), 1) << report;
  EXPECT_EQ(report.failures()[0].name, check);
  EXPECT_THAT(report.failures()[0].failure, HasSubstr(reason));
  EXPECT_THAT(report.text(), HasSubstr("FAILED " + check + ": "));
}

const Device kHonest =
    register_fake({.name = "honest", .capabilities = {.ops = in_f32({Op::kNegative})}, .kernels = {negative()}});

TEST(Suite, PassesAnHonestBackendAndLeavesRoutingAsItWas) {
  set_routing({.attached = {Device::cpu()}});
  const Report report = check_backend(kHonest);
  EXPECT_TRUE(report.passed()) << report;
  EXPECT_EQ(report.ops_run, 1);
  EXPECT_TRUE(routing().allowed);
  EXPECT_EQ(routing().attached, std::vector{Device::cpu()});
}

TEST(Suite, RunsOpsOnlyInTheChosenDTypes) { EXPECT_EQ(check_backend(kHonest, {.dtypes = {i32}}).ops_run, 0); }

TEST(Suite, RefusesABadOptionAndAMissingDevice) {
  EXPECT_THROW(check_backend(kHonest, {.dtypes = {static_cast<DType>(99)}}), Error);
  EXPECT_THROW(check_backend({DeviceKind::kCpu, 7}), Error);
}

const Device kBoastful = register_fake(
    {.name = "boastful", .capabilities = {.ops = in_f32({Op::kNegative, Op::kAbs})}, .kernels = {negative()}});

TEST(Suite, FindsAnOpThatIsDeclaredAndHasNoKernel) {
  expect_one_failure(kBoastful, "abs in f32", "it is declared, but does not run");
}

const Device kModest = register_fake({.name = "modest", .kernels = {negative()}});

TEST(Suite, FindsAKernelWhoseOpIsNotDeclared) {
  expect_one_failure(kModest, "negative in f32", "it is not declared, so the kernel \"plain\"");
}

// It is wrong only for the sign of a zero.
const Device kWrong = register_fake({.name = "wrong",
                                     .capabilities = {.ops = in_f32({Op::kNegative, Op::kAbs})},
                                     .kernels = {negative(), unary("abs", [](float x) { return x < 0 ? -x : x; })}});

TEST(Suite, FindsAWrongResultAtASpecialValue) {
  expect_one_failure(kWrong, "abs in f32", "is wrong with special values:\n  [2] is -0, not 0");
}

const Device kThrowing =
    register_fake({.name = "throwing",
                   .capabilities = {.ops = in_f32({Op::kNegative, Op::kAbs})},
                   .kernels = {negative(), unary("abs", [](float) -> float { throw std::runtime_error("no luck"); })}});

TEST(Suite, BlamesOnlyTheKernelThatThrows) { expect_one_failure(kThrowing, "abs in f32", "no luck"); }

Kernel negative_of_few_axes() {
  Kernel kernel = negative();
  kernel.refuse = [](const KernelCall& call, const DeviceProperties&) -> std::optional<std::string> {
    if (call.inputs[0].shape.size() > 4) return "too many axes";
    return std::nullopt;
  };
  return kernel;
}

const Device kOfFourAxes = register_fake({.name = "four_axes",
                                          .capabilities = {.ops = in_f32({Op::kNegative}), .max_rank = 4},
                                          .kernels = {negative_of_few_axes()}});
const Device kOfFiveAxes = register_fake({.name = "five_axes",
                                          .capabilities = {.ops = in_f32({Op::kNegative}), .max_rank = 5},
                                          .kernels = {negative_of_few_axes()}});

TEST(Suite, TriesTheDeclaredRankAndNoMore) {
  EXPECT_TRUE(check_backend(kOfFourAxes).passed());
  expect_one_failure(kOfFiveAxes, "negative in f32", "does not run with the greatest rank");
}

Kernel negative_that_ignores_strides() {
  Kernel kernel = negative();
  kernel.reads_views = true;
  kernel.efficiency = 100;  // It must outbid the generated one.
  return kernel;
}

const Device kBlindToViews =
    register_fake({.name = "blind_to_views",
                   .capabilities = {.ops = in_f32({Op::kNegative, Op::kView}), .runs_generated_kernels = true},
                   .kernels = {negative_that_ignores_strides()},
                   .loads_generated_code = true});

TEST(Suite, FindsAKernelThatIgnoresStrides) {
  expect_one_failure(kBlindToViews, "negative in f32", "is wrong with transposed views");
}

// It gives 0 for an index that is out of range, and tells nobody.
Kernel silent_take() {
  const auto run = [](const KernelCall& call, const KernelBuffers& buffers) {
    const InputLayout& x = call.inputs[0];
    const std::int64_t axis = call.attributes.integer("axis");
    const std::int64_t extent = x.shape[axis];
    const std::int64_t inner = x.strides[axis];
    const std::int64_t count = call.inputs[1].shape[0];
    for (std::int64_t i = 0; i < element_count(call.outputs[0].shape); ++i) {
      const std::int64_t index = buffers.inputs[1].as<const std::int64_t>()[i / inner % count];
      const std::int64_t from = (i / inner / count * extent + (index + extent) % extent) * inner + i % inner;
      buffers.outputs[0].as<float>()[i] =
          index < -extent || index >= extent ? 0 : buffers.inputs[0].as<const float>()[from];
    }
  };
  return {.op = "take", .name = "silent", .dtypes = {f32, i64}, .code = HostCode{run}};
}

const Device kSilent =
    register_fake({.name = "silent", .capabilities = {.ops = in_f32({Op::kTake})}, .kernels = {silent_take()}});

TEST(Suite, FindsATakeThatReportsNoBadIndex) {
  expect_one_failure(kSilent, "indices of take", "the index 4 into an axis of 4 is not reported");
}

const Device kCannotLoad = register_fake({.name = "cannot_load", .capabilities = {.runs_generated_kernels = true}});
const Device kCanLoad = register_fake({.name = "can_load", .loads_generated_code = true});

TEST(Suite, FindsAWrongClaimAboutGeneratedKernels) {
  expect_one_failure(kCannotLoad, "runs_generated_kernels", "it is declared, but a generated kernel does not run");
  expect_one_failure(kCanLoad, "runs_generated_kernels", "it is not declared, but a generated kernel runs");
}

const Device kBf16 = register_fake({.name = "bf16", .capabilities = {.native_bf16 = true}});
const Device kQuantized = register_fake({.name = "quantized", .capabilities = {.quantized_formats = {"Q4_0"}}});
const Device kUnheardOf = register_fake({.name = "unheard_of", .capabilities = {.quantized_formats = {"Q4"}}});

TEST(Suite, FindsClaimsOfFormatsThatNoOpReads) {
  expect_one_failure(kBf16, "native_bf16", "no op in bf16");
  expect_one_failure(kQuantized, "quantized_formats", "\"Q4_0\" is declared, but no view");
  expect_one_failure(kUnheardOf, "quantized_formats", "\"Q4\" is declared, but no format has that name");
}

const Device kMisaligned = register_fake({.name = "misaligned", .misalignment = 64});
const Device kWholeWords = register_fake({.name = "whole_words", .downloads_whole_words = true});
const Device kEmptyReport = register_fake({.name = "empty_report", .memory = MemoryUsage{}});
const Device kWeightless = register_fake(
    {.name = "weightless", .change_properties = [](DeviceProperties& device) { device.launch_seconds = -1; }});

TEST(Suite, FindsBreachesOfTheContract) {
  expect_one_failure(kMisaligned, "allocation", "does not start at a multiple of 256");
  expect_one_failure(kWholeWords, "copies", "a download of 5 bytes at offset 3");
  expect_one_failure(kEmptyReport, "memory report", "it reports 0 bytes used");
  expect_one_failure(kWeightless, "properties", "launch_seconds is -1");
}

}  // namespace
}  // namespace sinter::conformance
