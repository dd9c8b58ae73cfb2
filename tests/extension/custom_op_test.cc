// Named ops: the user's own, and the compositions that take kernels.
#include <atomic>

#include "gmock/gmock.h"
#include "tests/extension/host_kernels.h"
#include "tests/runtime/throws.h"
#include "tests/support/reference.h"

namespace sinter::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::atomic<int> kernel_runs = 0;
// Random graphs have no axis of this length, so the kernels for compositions leave them alone.
constexpr std::int64_t kLength = 1009;

// Its outputs are in another order than the op's.
Kernel sum_and_difference_kernel() {
  const auto run = [](const KernelCall& call, const KernelBuffers& buffers) {
    ++kernel_runs;
    for (std::int64_t i = 0; i < element_count(call.outputs[0].shape); ++i) {
      const float a = buffers.inputs[0].as<float>()[i];
      const float b = buffers.inputs[1].as<float>()[i];
      buffers.outputs[0].as<float>()[i] = a - b;
      buffers.outputs[1].as<double>()[i] = a + b;
    }
  };
  return {.op = "both",
          .name = "host",
          .backend = "cpu",
          .dtypes = {f32, f32},
          .outputs = {"difference", "sum"},
          .code = HostCode{run}};
}

// It fills its output with a number made from the attributes, which shows that it ran and what it was given.
void register_spy(const char* op, std::vector<DType> dtypes, const std::function<double(const OpAttributes&)>& number) {
  Kernel kernel = map_kernel(op, "spy", {});
  kernel.dtypes = std::move(dtypes);
  kernel.code = HostCode{[number](const KernelCall& call, const KernelBuffers& buffers) {
    std::fill_n(buffers.outputs[0].as<float>(), element_count(call.outputs[0].shape), number(call.attributes));
  }};
  kernel.seconds = [](const KernelCall&, const DeviceProperties&) { return 0.0; };
  kernel.refuse = [](const KernelCall& call, const DeviceProperties&) {
    return call.inputs[0].shape.empty() || call.inputs[0].shape.back() != kLength
               ? std::optional<std::string>("not my length")
               : std::nullopt;
  };
  register_kernel(kernel);
}

const bool kRegistered = [] {
  const auto scale = [](float x, const OpAttributes& attributes) {
    if (x == 13) throw std::runtime_error("unlucky");
    return x * static_cast<float>(attributes.number("by"));
  };
  for (const char* op : {"scale", "opaque_scale"}) {
    Kernel kernel = map_kernel(op, "host", scale);
    kernel.code =
        HostCode{[code = std::get<HostCode>(kernel.code)](const KernelCall& call, const KernelBuffers& buffers) {
          ++kernel_runs;
          code.run(call, buffers);
        }};
    register_kernel(kernel);
  }
  register_kernel(sum_and_difference_kernel());
  register_spy("softmax", {f32}, [](const OpAttributes& a) { return 10 + a.number("axis"); });
  register_spy("layer_norm", {f32, f32}, [](const OpAttributes& a) { return a.number("eps") + a.number("bias"); });
  register_spy("conv1d", {f32, f32}, [](const OpAttributes& a) { return a.integers("stride")[0]; });
  return true;
}();

const CustomOp kScale = custom_op(
    {.name = "scale",
     .shape_rule =
         [](std::span<const TensorType> inputs, const OpAttributes& attributes) {
           if (attributes.number("by") == 0) throw std::invalid_argument("by is 0");
           return std::vector{inputs[0]};
         },
     .decomposition = [](std::span<const Tensor> inputs,
                         const OpAttributes& attributes) { return std::vector{inputs[0] * attributes.number("by")}; }});
const CustomOp kOpaqueScale = custom_op({.name = "opaque_scale", .shape_rule = like_first});
const CustomOp kBoth = custom_op({.name = "both",
                                  .outputs = {"sum", "difference"},
                                  .shape_rule = [](std::span<const TensorType> inputs, const OpAttributes&) {
                                    return std::vector{TensorType{f64, inputs[0].shape}, inputs[0]};
                                  }});

/// The elements, and how often a kernel ran for them.
std::pair<std::vector<float>, int> run(const Tensor& x) {
  const int before = kernel_runs;
  std::vector<float> values = x.to_vector<float>();
  return {std::move(values), kernel_runs - before};
}

auto gives(const std::vector<float>& values, int runs) { return testing::Pair(values, runs); }

TEST(CustomOps, AKernelRunsWithTheAttributesOfEachCall) {
  ASSERT_TRUE(kRegistered);
  const Tensor y = kScale({floats({1, 2})}, {{"by", 3}})[0];
  EXPECT_THAT(explain(y).text(), HasSubstr("1 call: kernel \"host\" runs"));
  EXPECT_THAT(run(y), gives({3, 6}, 1));
  EXPECT_THAT(run(kScale({floats({1, 2})}, {{"by", 0.5}})[0]), gives({0.5, 1}, 1));
}

TEST(CustomOps, TheDecompositionRunsWhereNoKernelMatches) {
  EXPECT_THAT(run(kScale({astype(floats({1, 2}), f64)}, {{"by", 3}})[0]), gives({3, 6}, 0));
  EXPECT_THAT(run(kScale({floats({})}, {{"by", 3}})[0]), gives({}, 0));
  const Tensor y = kScale({floats({1, 2}, default_device())}, {{"by", 3}})[0];
  EXPECT_TRUE(runs_wholly_on(y, default_device()));
  EXPECT_THAT(run(y), gives({3, 6}, default_device() == Device::cpu() ? 1 : 0));
}

TEST(CustomOps, AKernelLosesToADecompositionThatFusesWithItsNeighbours) {
  const Tensor y = kScale({floats({1, 2}) + 1}, {{"by", 3}})[0] + 1;
  const Explanation explanation = explain(y);
  EXPECT_EQ(explanation.segments.size(), 1);
  EXPECT_THAT(explanation.text(), HasSubstr("the decomposition runs, since kernel \"host\" loses"));
  EXPECT_THAT(run(y), gives({7, 10}, 0));
}

TEST(CustomOps, TheInterpreterRunsTheDecompositionAndRefusesAnOpWithout) {
  EXPECT_THAT(interpreted(kScale({floats({1, 2})}, {{"by", 3}})[0]), ElementsAre(3, 6));
  EXPECT_THAT([] { interpreted(kOpaqueScale({floats({1})}, {{"by", 3}})[0]); },
              throws(ErrorCode::kUnsupported, "opaque_scale"));
}

TEST(CustomOps, OneWithOnlyAHostKernelRunsForTensorsOnAnyDevice) {
  const Tensor y = kOpaqueScale({flip(floats({1, 2}, default_device())) + 1}, {{"by", 2}})[0] - 1;
  EXPECT_EQ(runs_wholly_on(y, default_device()), default_device() == Device::cpu());
  EXPECT_THAT(run(y), gives({5, 3}, 1));
  EXPECT_EQ(y.device(), default_device());

  const auto f = compile([](const Tensor& x) { return kOpaqueScale({x * x}, {{"by", 2}})[0] + x; });
  EXPECT_THAT(f(floats({1, 2}, default_device())).to_vector<float>(), ElementsAre(3, 10));
  EXPECT_THAT(f(floats({3, 4}, default_device())).to_vector<float>(), ElementsAre(21, 36));
}

TEST(CustomOps, OutputsAreMatchedByNameAndComeFromOneRun) {
  const std::vector<Tensor> both = kBoth({floats({5, 7}, default_device()), floats({1, 2}, default_device())});
  const int before = kernel_runs;
  eval(both).wait();
  EXPECT_EQ(kernel_runs - before, 1);
  EXPECT_EQ(both[0].dtype(), f64);
  EXPECT_THAT(both[0].to_vector<double>(), ElementsAre(6, 9));
  EXPECT_THAT(both[1].to_vector<float>(), ElementsAre(4, 5));
}

TEST(CustomOps, AnUnusedOutputAndARepeatedInputAreNoHarm) {
  const Tensor x = floats({5, 7});
  EXPECT_THAT(run(kBoth({x, x})[0]), gives({10, 14}, 1));
  EXPECT_THAT(run(kBoth({x, floats({1, 2})})[1]), gives({4, 5}, 1));
}

TEST(CustomOps, ManyKindsOfCallAreStillRight) {
  Tensor y = floats({1});
  for (int i = 0; i < 20; ++i) y = kScale({y}, {{"by", i % 2 == 0 ? 4 : 0.5}, {"number", i}})[0];
  EXPECT_EQ(explain(y).calls.size(), 1);
  EXPECT_EQ(y.item<float>(), 1024);
}

TEST(CustomOps, WhatAKernelThrowsReachesItsResult) {
  const Tensor y = kOpaqueScale({floats({13}, default_device())}, {{"by", 2}})[0] + 1;
  EXPECT_THAT([&] { return y.item<float>(); }, throws(ErrorCode::kProviderFailed, "\"host\" of opaque_scale: unlucky"));
}

TEST(CustomOps, MistakesThrowWhereTheyAreMade) {
  const Tensor x = floats({1, 2});
  EXPECT_THAT([&] { kScale({x}, {{"by", 0}}); },
              throws(ErrorCode::kInvalidArgument, "scale: by is 0; given f32 (2); at " __FILE__));
  EXPECT_THAT([&] { kScale({x}); }, throws(ErrorCode::kInvalidArgument, "\"by\" is missing"));
  EXPECT_THAT([&] { kScale({x}, {{"by", "two"}}); }, throws(ErrorCode::kInvalidArgument, "must be a number"));
  EXPECT_THAT([&] { kScale({}); }, throws(ErrorCode::kInvalidArgument, "at least one input"));
  EXPECT_THAT([&] { kOpaqueScale({astype(x, i32)}); }, throws(ErrorCode::kUnsupported, "no kernel is registered"));
  const auto summing = [](std::span<const Tensor> inputs, const OpAttributes&) { return std::vector{sum(inputs[0])}; };
  const CustomOp wrong = custom_op({.name = "wrong", .shape_rule = like_first, .decomposition = summing});
  EXPECT_THAT([&] { wrong({x}); }, throws(ErrorCode::kShapeMismatch, "is f32 (), and its shape rule says f32 (2)"));
  EXPECT_THAT([] { custom_op({.name = "softmax", .shape_rule = like_first}); }, throws(ErrorCode::kInvalidArgument));
  EXPECT_THAT([] { custom_op({.name = "sinter.next", .shape_rule = like_first}); },
              throws(ErrorCode::kInvalidArgument, "kept for"));
  EXPECT_THAT([] { custom_op({.name = "mine"}); }, throws(ErrorCode::kInvalidArgument, "no shape rule"));
}

TEST(CustomOps, AreDifferentiatedAndBatchedThroughTheirDecomposition) {
  const auto scaled = [](const Tensor& x) { return kScale({x}, {{"by", 3}})[0]; };
  const Tensor x = floats({1, 2});
  EXPECT_THAT(run(vjp(scaled, x).first), gives({3, 6}, 1));
  EXPECT_THAT(run(vjp(scaled, x).second(x)), gives({3, 6}, 0));
  EXPECT_THAT(run(jvp(scaled, x, x).second), gives({3, 6}, 0));
  EXPECT_THAT(run(vmap(scaled)(x)), gives({3, 6}, 0));
  EXPECT_THAT(run(sparse_jacobian(scaled, x)(x).values).first, ElementsAre(3, 3));
}

TEST(CustomOps, WithoutADecompositionAreBatchedOneByOneAndNeedARule) {
  const auto opaque = [](const Tensor& x) { return kOpaqueScale({x}, {{"by", 3}})[0]; };
  const Tensor x = floats({1, 2});
  EXPECT_THAT(run(vmap(opaque)(x)), gives({3, 6}, 2));
  EXPECT_THAT(run(vmap([](const Tensor& y) { return kBoth({y * y, y})[1]; })(x)).first, ElementsAre(0, 2));
  EXPECT_THAT([&] { vjp(opaque, x).second(x); },
              throws(ErrorCode::kUnsupported, "opaque_scale: the op has no decomposition"));
  EXPECT_THAT([&] { jvp(opaque, x, x); }, throws(ErrorCode::kUnsupported, "custom_vjp"));
  const auto ruled = custom_vjp(opaque, [&](const Tensor&, const Tensor&, const Tensor& t) { return opaque(t); });
  EXPECT_THAT(run(grad([&](const Tensor& y) { return sum(ruled(y) * y); })(x)).first, ElementsAre(6, 12));
}

TEST(Compositions, GoToAKernelThatAcceptsThemWithTheirAttributes) {
  const Tensor row = floats(std::vector<float>(kLength, 1));
  const Tensor x = reshape(row, {1, 1, kLength});
  EXPECT_EQ(softmax(x, -1).to_vector<float>().back(), 12);
  EXPECT_EQ(layer_norm(x, row, {}, 0.25).to_vector<float>().back(), 0.25);
  EXPECT_EQ(conv1d(x, reshape(floats({1}), {1, 1, 1}), {}, {.stride = 7}).to_vector<float>().back(), 7);

  const Tensor refused = softmax(floats({3, 3}));
  EXPECT_THAT(explain(refused).text(), HasSubstr("the decomposition runs; not spy: not my length"));
  EXPECT_THAT(refused.to_vector<float>(), ElementsAre(0.5, 0.5));
}

}  // namespace
}  // namespace sinter::test
