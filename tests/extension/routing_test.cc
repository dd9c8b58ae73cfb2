// Registered backends, and routing the ops that they lack.
#include <algorithm>
#include <atomic>
#include <thread>

#include "gmock/gmock.h"
#include "runtime/backend.h"
#include "tests/extension/host_kernels.h"
#include "tests/random_graphs/generator.h"
#include "tests/runtime/throws.h"
#include "tests/support/reference.h"

namespace sinter::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

/// The devices of the backend "mock", which are all the CPU in disguise.
enum Model : std::uint8_t {
  kLacking,   // It has no exp, take or matmul.
  kFast,      // It reports no memory.
  kFaster,    // It reports `free_bytes`.
  kFarAway,   // The fastest, behind a slow link.
  kPatchy,    // It has two in three of the pairs of op and dtype, and only for three axes.
  kBoasting,  // It declares everything, and runs no generated kernel.
  kModels,
};

constexpr std::int64_t kMemoryBytes = std::int64_t{1} << 30;
std::atomic<std::int64_t> free_bytes = kMemoryBytes;

class MockBackend final : public Backend {
 public:
  explicit MockBackend(Model model) : model_(model), properties_(cpu_->properties()) {
    if (model < kFast || model > kFarAway) return;
    properties_.flops_per_second = properties_.matrix_flops_per_second = 1e14 * static_cast<double>(model);
    properties_.bytes_per_second = 1e12 * static_cast<double>(model);
    if (model == kFarAway) properties_.transfer_bytes_per_second = 1e6;
  }

  [[nodiscard]] Capabilities capabilities() const override {
    Capabilities declared = cpu_->capabilities();
    declared.runs_generated_kernels = model_ != kBoasting;
    if (model_ == kPatchy) declared.max_rank = 3;
    for (const Op op : kAllOps) {
      for (const DType dtype : kAllDTypes) {
        const bool is_lacking = model_ == kLacking && (op == Op::kExp || op == Op::kTake || op == Op::kMatmul);
        const bool is_hole = model_ == kPatchy && (static_cast<int>(op) + static_cast<int>(dtype)) % 3 == 1;
        if (is_lacking || is_hole) declared.ops.remove(op, dtype);
      }
    }
    return declared;
  }
  [[nodiscard]] std::optional<MemoryUsage> memory_usage() const override {
    if (model_ == kFaster && free_bytes < 0) throw std::runtime_error("the gauge is broken");
    return model_ == kFaster ? std::optional(MemoryUsage{free_bytes, kMemoryBytes - free_bytes}) : std::nullopt;
  }

  [[nodiscard]] const DeviceProperties& properties() const override { return properties_; }
  std::optional<Address> allocate(std::int64_t bytes) override { return cpu_->allocate(bytes); }
  void free(Address address) override { cpu_->free(address); }
  MappedMemory allocate_mapped(std::int64_t bytes) override { return cpu_->allocate_mapped(bytes); }
  std::unique_ptr<LoadedKernel> load(const KernelBinary& binary) override { return cpu_->load(binary); }
  std::unique_ptr<Queue> make_queue() override { return cpu_->make_queue(); }

 private:
  std::unique_ptr<Backend> cpu_ = open_backend(Device::cpu());
  Model model_;
  DeviceProperties properties_;
};

struct MockFactory final : BackendFactory {
  explicit MockFactory(std::string name, std::uint32_t version = kBackendInterfaceVersion)
      : BackendFactory(version), own_name(std::move(name)) {}

  [[nodiscard]] std::string name() const override { return own_name; }
  [[nodiscard]] std::vector<FoundDevice> find_devices() const override { return {{kLacking}, {kFast}}; }
  [[nodiscard]] std::unique_ptr<Backend> open(int index) const override {
    if (index < 0 || index >= kModels) throw std::out_of_range("no such model");
    return std::make_unique<MockBackend>(static_cast<Model>(index));
  }

  std::string own_name;
};

const DeviceKind kMock = register_backend(std::make_shared<MockFactory>("mock"));

// The code of the error, while the registry is still open.
ErrorCode refusal_of(const std::string& name, std::uint32_t version = kBackendInterfaceVersion) {
  try {
    register_backend(std::make_shared<MockFactory>(name, version));
  } catch (const Error& error) {
    return error.code();
  }
  return ErrorCode::kInternal;
}

const std::vector kEarlyRefusals = {refusal_of("mock"), refusal_of("cuda"), refusal_of("Has:colon"), refusal_of(""),
                                    refusal_of("later", kBackendInterfaceVersion + 1)};

Device mock(Model model) { return {kMock, model}; }

// It takes 1.5 s on the CPU, and a second for each element on the fast devices of "mock". The others lack it.
const CustomOp kSluggish = [] {
  Kernel kernel = map_kernel("sluggish", "plain", [](float x, const OpAttributes&) { return x; });
  kernel.seconds = [](const KernelCall&, const DeviceProperties&) { return 1.5; };
  register_kernel(kernel);
  kernel.backend = "mock";
  kernel.refuse = [](const KernelCall&, const DeviceProperties& device) {
    return device.bytes_per_second < 1e12 ? std::optional<std::string>("too slow") : std::nullopt;
  };
  kernel.seconds = [](const KernelCall& call, const DeviceProperties&) {
    return static_cast<double>(element_count(call.inputs[0].shape));
  };
  register_kernel(kernel);
  return custom_op({.name = "sluggish", .shape_rule = like_first});
}();

class Routes : public testing::Test {
 protected:
  ~Routes() override {
    set_routing({});
    set_default_device(device_);
    free_bytes = kMemoryBytes;
  }

  /// A product that is worth copying to a fast device.
  static Tensor product() {
    const Tensor x = tensor(std::vector<float>(std::size_t{512} * 512, 1), {512, 512}, mock(kLacking));
    return matmul(x, x);
  }

 private:
  Device device_ = default_device();
};

TEST(Backends, ARegisteredOneIsNamedListedAndOpened) {
  EXPECT_THAT(backend_names(), ElementsAre("cpu", "cuda", "vulkan", "mock"));
  EXPECT_EQ(Device::parse("mock:1"), mock(kFast));
  EXPECT_EQ(to_string(Device::parse("mock")), "mock:0");
  EXPECT_THAT(devices(), testing::IsSupersetOf({mock(kLacking), mock(kFast)}));
  EXPECT_EQ(devices().back(), Device::cpu());
  EXPECT_EQ(properties(mock(kFast)).backend, "mock");
  EXPECT_FALSE(memory_usage(mock(kFast)));
  EXPECT_THAT([] { properties(mock(kModels)); }, throws(ErrorCode::kDeviceUnavailable, "mock:6: no such model"));
}

TEST(Backends, BadRegistrationsAreRefused) {
  using enum ErrorCode;
  EXPECT_THAT(kEarlyRefusals,
              ElementsAre(kDuplicateBackend, kDuplicateBackend, kInvalidArgument, kInvalidArgument, kVersionMismatch));
  floats({1});
  EXPECT_EQ(refusal_of("late"), kServiceRunning);
}

TEST(Backends, CudaReportsItsMemory) {
  const std::optional<MemoryUsage> usage = memory_usage(default_device());
  ASSERT_EQ(usage.has_value(), default_device().kind == DeviceKind::kCuda);
  EXPECT_TRUE(!usage || (usage->free_bytes > 0 && usage->used_bytes > 0));
}

TEST(Backends, AnOpThatIsDeclaredAndNotImplementedIsNamed) {
  EXPECT_THAT([] { return exp(floats({1}, mock(kBoasting))).item<float>(); },
              throws(ErrorCode::kUnsupported, "\"mock\" declares exp in f32, but no kernel"));
}

TEST(Backends, ToCopiesBetweenAnyTwoAndMixingThemThrows) {
  const Tensor source = floats({1, 2}, default_device()) + 1;
  const Tensor copy = source.to(mock(kBoasting));
  EXPECT_EQ(copy.device(), mock(kBoasting));
  EXPECT_THAT(copy.to(default_device()).to_vector<float>(), ElementsAre(2, 3));
  EXPECT_THAT(source.to_vector<float>(), ElementsAre(2, 3));
  EXPECT_THAT([&] { return source + copy; },
              throws(ErrorCode::kDeviceMismatch, to_string(default_device()) + " and mock:5"));
}

TEST_F(Routes, WhatADeviceLacksRunsOnTheCpuAndComesBack) {
  const Tensor x = floats({-1, -1}, mock(kLacking));
  const Tensor y = exp(exp(x + 1) - 1) * 3;
  EXPECT_TRUE(runs_wholly_on(x + 1, mock(kLacking)));
  EXPECT_FALSE(runs_wholly_on({x + 1, y}, mock(kLacking)));
  EXPECT_TRUE(runs_wholly_on(y, Device::cpu()));

  const Explanation explanation = explain(y);
  std::vector<std::string> places(explanation.segments.size());
  std::ranges::transform(explanation.segments, places.begin(), &ExplainedSegment::device);
  EXPECT_THAT(places, ElementsAre("mock:0", "cpu", "mock:0", "cpu", "mock:0"));
  EXPECT_EQ(explanation.moves.size(), 4);
  EXPECT_THAT(explanation.text(), HasSubstr("it lacks exp in f32 at " __FILE__));
  EXPECT_THAT(explanation.text(), HasSubstr("copy f32(2) from cpu to mock:0"));
  EXPECT_THAT(explanation.graphviz(), HasSubstr("copy f32(2) from mock:0 to cpu"));
  EXPECT_GT(explain(y, {.measure = true}).measured_seconds, 0);

  EXPECT_THAT(y.to_vector<float>(), ElementsAre(3, 3));
  EXPECT_EQ(y.device(), mock(kLacking));
}

TEST_F(Routes, ASliceIsTakenBeforeTheCopyAndABroadcastAfterIt) {
  const Tensor x = floats(std::vector<float>(100), mock(kLacking));
  EXPECT_EQ(explain(exp(slice(x, 0, 0, 3))).moves.front().shape, Shape{3});
  EXPECT_EQ(explain(exp(broadcast_to(x, {50, 100}))).moves.front().shape, Shape{100});
}

TEST_F(Routes, ASettingTurnsThemIntoAnErrorAndNothingIsLost) {
  const Tensor y = exp(floats({0}, mock(kLacking))) + 1;
  set_routing({.allowed = false});
  EXPECT_THAT([&] { eval({y}); }, throws(ErrorCode::kUnsupported, "mock:0 lacks exp in f32, which would run on cpu"));
  EXPECT_EQ((floats({0}, mock(kLacking)) + 1).item<float>(), 1);
  EXPECT_THAT([] { set_routing({.attached = {mock(kModels)}}); }, throws(ErrorCode::kDeviceUnavailable));
  EXPECT_FALSE(routing().allowed);
  set_routing({});
  EXPECT_EQ(y.item<float>(), 2);
}

TEST_F(Routes, TheCheapestAttachedDeviceWinsWithItsCopiesCounted) {
  EXPECT_EQ(explain(product()).routes.at(0).device, Device::cpu());
  set_routing({.attached = {mock(kFarAway), mock(kFast), mock(kFaster)}});
  const ExplainedRoute route = explain(product()).routes.at(0);
  EXPECT_EQ(route.device, mock(kFaster));
  EXPECT_THAT(route.objections, testing::Contains(HasSubstr("mock:3: it takes")));
  EXPECT_EQ(product().to_vector<float>().back(), 512);
}

TEST_F(Routes, AKernelsOwnCostCounts) {
  set_routing({.attached = {mock(kFast)}});
  EXPECT_EQ(explain(kSluggish({floats({1}, mock(kLacking))})[0]).routes.at(0).device, mock(kFast));
  const ExplainedRoute route = explain(kSluggish({floats({1, 2}, mock(kLacking))})[0]).routes.at(0);
  EXPECT_EQ(route.device, Device::cpu());
  EXPECT_NEAR(route.seconds, 1.5, 0.01);
}

TEST_F(Routes, ADeviceThatIsShortOfMemoryIsPassedOverForOneThatDoesNotSay) {
  set_routing({.attached = {mock(kFaster), mock(kFast)}});
  free_bytes = kMemoryBytes / 100;
  const ExplainedRoute route = explain(product()).routes.at(0);
  EXPECT_EQ(route.device, mock(kFast));
  EXPECT_THAT(route.objections, testing::Contains("mock:2: it is short of memory"));
  free_bytes = -1;
  EXPECT_EQ(explain(product()).routes.at(0).device, mock(kFaster));
}

TEST_F(Routes, AnIndexOutOfRangeSpoilsOnlyWhatDependsOnIt) {
  const Tensor x = floats({0, 0}, mock(kLacking));
  const Tensor bad = exp(take(x, tensor(std::vector<std::int64_t>{2}, {1}, mock(kLacking))) + 1) + 1;
  const Tensor good = exp(x + 0) + 1;
  const Event event = eval({bad, good});
  EXPECT_THAT([&] { event.wait(); }, throws(ErrorCode::kIndexOutOfRange));
  EXPECT_THAT(good.to_vector<float>(), ElementsAre(2, 2));
  EXPECT_THAT([&] { return (bad + 1).item<float>(); }, throws(ErrorCode::kIndexOutOfRange, "take"));
}

TEST_F(Routes, ACompiledFunctionIsRoutedAndDrawsAnew) {
  set_default_device(mock(kLacking));
  const auto f = compile([](const Tensor& x) { return std::pair(exp(x) + 1, exp(random::uniform({4}))); });
  f.prepare(zeros({1}));
  const Tensor x = floats({0}, mock(kLacking));
  const std::int64_t planned = stats().plans_built + stats().plans_restored;
  const auto [two, first] = f(x);
  EXPECT_EQ(two.item<float>(), 2);
  EXPECT_NE(first.to_vector<float>(), f(x).second.to_vector<float>());
  EXPECT_EQ(stats().plans_built + stats().plans_restored, planned);
}

TEST_F(Routes, ThreadsShareARoutedValueAndALoopHoldsNoMemory) {
  Tensor state = floats({0}, mock(kLacking));
  const std::int64_t live = stats().live_bytes;
  for (int i = 1; i <= 50; ++i) {
    state = state + exp(state * 0);
    const std::jthread reader([&] { EXPECT_EQ((state + 0).item<float>(), i); });
    EXPECT_EQ((state * 1).item<float>(), i);
  }
  EXPECT_EQ(stats().live_bytes, live);
}

TEST_F(Routes, RandomGraphsMatchTheInterpreter) {
  if (default_device() != Device::cpu()) GTEST_SKIP() << "the default device has no part in this";
  set_default_device(mock(kPatchy));
  set_routing({.attached = {mock(kLacking)}});
  const char* setting = std::getenv("SINTER_TEST_GRAPHS");
  const int graphs = setting != nullptr ? std::stoi(setting) : 12;
  std::size_t moves = 0;
  for (int seed = 0; seed < graphs; ++seed) {
    const List outputs = record_random_program(seed);
    moves += explain(outputs).moves.size();
    EXPECT_TRUE(Reference(outputs).matches(outputs)) << "seed " << seed;
  }
  EXPECT_GE(moves, graphs);
}

}  // namespace
}  // namespace sinter::test
