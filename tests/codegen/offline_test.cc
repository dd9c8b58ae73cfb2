// Generates kernels for devices that this machine may not have, and hands them to their vendors' tools.
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <set>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "passes/planner.h"
#include "runtime/compiler.h"
#include "sinter/sinter.h"
#include "tensor/record.h"
#include "tests/random_graphs/generator.h"
#include "tests/support/inputs.h"

namespace sinter::test {
namespace {

using testing::HasSubstr;
using testing::Not;

// With one compute unit, small inputs get the tiles and the splits that large ones get on a real device.
DeviceProperties imagined(Target target) {
  return {.name = "an imagined device",
          .target = std::move(target),
          .max_workgroup_size = 1024,
          .max_shared_bytes = 99 << 10,
          .bytes_per_second = 3e12,
          .flops_per_second = 6e13,
          .matrix_flops_per_second = 8e14,
          .launch_seconds = 3e-6};
}

const Target kCuda{.kind = DeviceKind::kCuda, .architecture = "sm_80", .subgroup_size = 32};

std::set<Bytes> describe_all(const std::vector<Tensor>& outputs, const Target& target) {
  const DeviceProperties device = imagined(target);
  std::set<Bytes> descriptions;
  for (const Step& step : Planner(ProviderRegistry::global(), device).plan(snapshot(outputs).graph).steps) {
    for (Bytes& description : step.operation->kernels()) descriptions.insert(std::move(description));
  }
  return descriptions;
}

std::vector<std::string> compile_all(const std::vector<Tensor>& outputs, const Target& target) {
  std::vector<std::string> kernels;
  for (const Bytes& description : describe_all(outputs, target)) {
    const Bytes code = compile_kernel(target, description).code;
    kernels.emplace_back(reinterpret_cast<const char*>(code.data()), code.size());
  }
  return kernels;
}

Tensor input(const Shape& shape, DType dtype) { return random_tensor(shape, dtype, 1); }

// Every schedule, with each way of reading a matmul's operands, and every math function.
std::vector<Tensor> assorted_work() {
  std::vector<Tensor> work;
  for (const DType dtype : {f16, bf16, f32, i64}) {
    work.push_back(matmul(input({136, 72}, dtype), input({72, 136}, dtype)));
    work.push_back(matmul(matrix_transpose(input({2, 33, 40}, dtype)), matrix_transpose(input({2, 17, 33}, dtype))));
    work.push_back(sum(input({1 << 18}, dtype)));
    work.push_back(argmax(input({3000, 16}, dtype), 0));
  }
  for (const auto& [queries, dtype] : {std::pair(1, bf16), {40, f64}}) {
    const Tensor cache = input({1, 1100, 8}, dtype);
    work.push_back(scaled_dot_product_attention(input({2, queries, 8}, dtype), cache, cache, {.is_causal = true}));
  }
  work.push_back(softmax(input({8, 4096}, bf16), -1));
  work.push_back(softmax(input({40, 40000}, f16), -1));
  work.push_back(layer_norm(input({9, 1003}, bf16), input({1003}, bf16), input({1003}, bf16)));
  work.push_back(softmax(input({300, 49}, bf16), -1));
  work.push_back(linear(rms_norm(input({1, 512}, f16), input({512}, f16)), input({80, 512}, f16)));
  work.push_back(softmax(astype(input({8, 20000}, bf16), f32), -1));
  const Tensor both_ways = input({400, 96}, f32);
  work.insert(work.end(), {sum(both_ways, 0), sum(both_ways, 1)});
  work.insert(work.end(), {-input({50}, f32), -input({70}, f32)});  // Packed.
  work.push_back(take(input({9, 32}, u8), input({5}, i64), 0));
  work.push_back(cumsum(input({2, 9000}, bf16), 1));
  work.push_back(argsort(astype(arange(std::int64_t{3} << 30), f64)));
  work.push_back(scatter_add(input({9}, i64), 0, input({300}, i32), 1));
  work.push_back(index_add(input({9, 8}, f16), 0, input({5}, i64), input({5, 8}, f16)));
  work.push_back(random::normal({1000}));
  for (const QuantFormat format : kAllQuantFormats) {
    work.push_back(linear(input({1, 512}, bf16), quantized_zeros({64, 512}, format)));
  }
  work.push_back(linear(input({136, 256}, bf16), quantized_zeros({136, 256}, QuantFormat::kQ4_K)));
  for (const DType dtype : {f32, f64}) {
    const Tensor x = input({3}, dtype);
    work.push_back(erfc(erf(sigmoid(expm1(exp(x))))) + log10(log2(log1p(log(rsqrt(sqrt(x)))))));
    const Tensor y = input({1}, dtype);
    work.push_back(atan(acos(asin(tan(cos(sin(y)))))) / atanh(acosh(asinh(tanh(cosh(sinh(y)))))));
    const Tensor z = input({1, 1}, dtype);
    work.push_back(pow(z, hypot(z, atan2(z, logaddexp(z, remainder(z, floor_divide(z, round(z))))))));
  }
  return work;
}

std::vector<std::string> assorted_kernels(const Target& target) {
  constexpr std::uint64_t kRandomPrograms = 6;
  std::vector<Tensor> work = assorted_work();
  for (std::uint64_t seed = 0; seed < kRandomPrograms; ++seed) {
    for (const Tensor& output : record_random_program(seed)) {
      if (output.size() > 0) work.push_back(output);
    }
  }
  return compile_all(work, target);
}

// NOLINTNEXTLINE(bugprone-command-processor): the commands are this file's own.
bool succeeds(const std::string& command) { return std::system(command.c_str()) == 0; }
bool is_installed(const std::string& tool) { return succeeds("command -v " + tool + " > /dev/null"); }

// The tool reads the file that $KERNEL names.
void expect_accepted(const std::vector<std::string>& kernels, const std::string& command) {
  const std::filesystem::path file =
      std::filesystem::path(testing::TempDir()) / ("sinter_kernel_" + std::to_string(getpid()));
  setenv("KERNEL", file.c_str(), 1);
  for (const std::string& kernel : kernels) {
    std::ofstream(file, std::ios::binary) << kernel;
    EXPECT_TRUE(succeeds(command));
  }
  std::filesystem::remove(file);
}

// A conversion would give every NaN the bits 0x7fff.
TEST(Ptx, ReadsTheSignOfAStoredHalfWithoutConvertingIt) {
  for (const DType dtype : {f16, bf16}) {
    EXPECT_THAT(compile_all({signbit(input({64}, dtype))}, kCuda), testing::ElementsAre(Not(HasSubstr("f16.f32"))));
    EXPECT_THAT(compile_all({signbit(input({64}, dtype))}, kCuda), testing::ElementsAre(Not(HasSubstr("f16x2.f32"))));
  }
}

TEST(Ptx, NeedsNoLibraryAndAssembles) {
  const std::vector<std::string> kernels = assorted_kernels(kCuda);
  ASSERT_GT(kernels.size(), 20);
  for (const std::string& ptx : kernels) {
    EXPECT_THAT(ptx, HasSubstr(".entry sinter_"));
    EXPECT_THAT(ptx, Not(HasSubstr(".extern .func")));
    EXPECT_THAT(ptx, Not(HasSubstr(".local")));
  }
  if (!is_installed("ptxas")) GTEST_SKIP() << "ptxas is not installed, so the PTX was not assembled";
  expect_accepted(kernels, R"(ptxas -arch=sm_90 -o /dev/null "$KERNEL")");
}

TEST(Ptx, OfALinearLayerIsOneKernelOnTensorCores) {
  const Tensor y = gelu(linear(input({256, 128}, bf16), input({256, 128}, bf16), input({256}, bf16)));
  const std::vector<std::string> kernels = compile_all({y}, kCuda);
  ASSERT_EQ(kernels.size(), 1);
  for (const char* instruction : {"mma.sync.aligned.m16n8k16", "ldmatrix", "cp.async"}) {
    EXPECT_THAT(kernels[0], HasSubstr(instruction));
  }
}

TEST(Ptx, OfSiblingMatmulsIsOneKernelThatSpillsNothing) {
  std::vector<Tensor> work;
  for (const DType dtype : {bf16, f32}) {
    for (const bool is_transposed : {false, true}) {
      const auto product = [&](const Tensor& x) {
        const Tensor weight = input({256, 256}, dtype);
        return matmul(x, is_transposed ? matrix_transpose(weight) : weight);
      };
      const Tensor x = input({256, 256}, dtype);
      const Tensor y = relu(input({256, 256}, dtype));
      work.insert(work.end(), {silu(product(x)) * product(x), product(y), product(y), product(y)});
    }
  }
  const std::vector<std::string> kernels = compile_all(work, kCuda);
  EXPECT_THAT(kernels, testing::Contains(HasSubstr("sinter_tensor_core_matmul")).Times(4));
  EXPECT_THAT(kernels, testing::Contains(HasSubstr("sinter_matmul")).Times(4));
  if (!is_installed("ptxas")) GTEST_SKIP() << "ptxas is not installed, so the PTX was not assembled";
  expect_accepted(kernels, R"(ptxas -arch=sm_80 --warn-on-spills --warning-as-error -o /dev/null "$KERNEL")");
}

TEST(Ptx, ForHopperUsesWarpgroupsThatTheAssemblerLeavesAsynchronous) {
  Target hopper = kCuda;
  hopper.architecture = "sm_90";
  const Tensor x = input({256, 2048}, bf16);
  const Tensor w = input({256, 128}, f16);
  const Tensor heads = input({2, 300, 64}, bf16);
  const std::vector<std::string> kernels =
      compile_all({matmul(x, matrix_transpose(x)), matmul(matrix_transpose(w), w),
                   conv2d(input({2, 8, 9, 9}, bf16), input({5, 8, 3, 3}, bf16), {}, {.padding = 1}),
                   conv2d(input({8, 64, 28, 28}, bf16), input({64, 64, 3, 3}, bf16), {}, {.padding = 1}),
                   scaled_dot_product_attention(heads, heads, heads, {.is_causal = true})},
                  hopper);
  EXPECT_THAT(kernels, testing::Contains(HasSubstr("wgmma.mma_async")).Times(5));
  EXPECT_THAT(kernels, testing::Contains(HasSubstr("cp.async.bulk.tensor")).Times(4));
  EXPECT_THAT(kernels, testing::Contains(HasSubstr(".im2col")).Times(1));
  if (!is_installed("ptxas")) GTEST_SKIP() << "ptxas is not installed, so the PTX was not assembled";
  // Success, and no remark that the products have been serialized. The driver's linker assembles as -c does.
  expect_accepted(kernels, R"sh(said=$(ptxas -c -arch=sm_90a -o /dev/null "$KERNEL" 2>&1) && test -z "$said")sh");
}

TEST(Ptx, OfALayerAfterAttentionFetchesItsMergedHeadsInTiles) {
  Target hopper = kCuda;
  hopper.architecture = "sm_90";
  const Tensor heads = input({2, 4, 100, 32}, bf16);
  const Tensor merged = reshape(moveaxis(scaled_dot_product_attention(heads, heads, heads), 1, 2), {2, 100, 128});
  EXPECT_THAT(compile_all({linear(merged, input({128, 128}, bf16))}, hopper),
              testing::UnorderedElementsAre(HasSubstr(".entry sinter_pipelined_attention"),
                                            HasSubstr(".entry sinter_pipelined_matmul")));
}

TEST(Ptx, ForHopperSharesALongRowInACluster) {
  Target hopper = kCuda;
  hopper.architecture = "sm_90";
  const std::vector<std::string> kernels = compile_all({softmax(input({8, 100001}, bf16))}, hopper);
  ASSERT_EQ(kernels.size(), 1);
  for (const char* instruction : {".reqnctapercluster", "st.shared::cluster", "cp.async", "griddepcontrol.wait"}) {
    EXPECT_THAT(kernels[0], HasSubstr(instruction));
  }
  if (!is_installed("ptxas")) GTEST_SKIP() << "ptxas is not installed, so the PTX was not assembled";
  expect_accepted(kernels, R"(ptxas -arch=sm_90 -o /dev/null "$KERNEL")");
}

TEST(Ptx, OfAFewDozenKernelsServesAThousandRowLengths) {
  std::set<Bytes> descriptions;
  for (std::int64_t length = 8; length <= 1024; ++length) {
    const Tensor x = zeros({64, length});
    eval(x);
    descriptions.merge(describe_all({softmax(x)}, kCuda));
  }
  EXPECT_LE(descriptions.size(), 48);
}

TEST(Ptx, OfAnF32MatmulStaysOffTensorCores) {
  const std::vector<std::string> kernels = compile_all({matmul(input({256, 128}, f32), input({128, 256}, f32))}, kCuda);
  ASSERT_EQ(kernels.size(), 1);
  EXPECT_THAT(kernels[0], Not(HasSubstr("mma.sync")));
}

TEST(Ptx, OfAttentionIsOneKernelThatUsesTensorCoresInHalfPrecision) {
  for (const DType dtype : {f32, bf16}) {
    const Tensor x = input({2048, 64}, dtype);
    const auto kernels = compile_all({matmul(softmax(matmul(x, matrix_transpose(x))), x)}, kCuda);
    ASSERT_EQ(kernels.size(), 1);
    EXPECT_EQ(kernels[0].find("mma.sync") != std::string::npos, dtype == bf16);
  }
}

TEST(Ptx, OfAttentionSpillsNoRegisters) {
  const Tensor cache = input({1, 1024, 128}, bf16);
  const Tensor x = input({128, 128}, f32);
  const std::vector<std::string> kernels =
      compile_all({scaled_dot_product_attention(input({8, 1, 128}, bf16), cache, cache),
                   scaled_dot_product_attention(x, x, x, {.is_causal = true})},
                  kCuda);
  EXPECT_THAT(kernels, testing::Contains(HasSubstr(".entry sinter_attention")).Times(2));
  if (!is_installed("ptxas")) GTEST_SKIP() << "ptxas is not installed, so the PTX was not assembled";
  expect_accepted(kernels, R"(ptxas -arch=sm_80 --warn-on-spills --warning-as-error -o /dev/null "$KERNEL")");
}

// Attention's backward pass, a layer norm's, and Taylor series at many points.
std::vector<Tensor> derivatives() {
  using List = std::vector<Tensor>;
  const auto pulled = [](const auto& function, const List& point) {
    return vjp(function, point).second(input(point[0].shape(), point[0].dtype()));
  };
  const Tensor heads = input({2, 128, 64}, f32);
  const Tensor gain = input({256}, bf16);
  const Tensor points = input({1000, 16}, f32);
  const auto valley = [](const Tensor& x) {
    return sum(square(slice(x, 0, 1, {}) - square(slice(x, 0, 0, -1)))) + exp(mean(sin(x)));
  };
  List all =
      vmap([&](const Tensor& x, const Tensor& v) { return taylor(valley, x, v, 5); })(points, input({1000, 16}, f32));
  for (const List& more :
       {pulled([](const List& x) { return scaled_dot_product_attention(x[0], x[1], x[2], {.is_causal = true}); },
               {heads, heads, heads}),
        pulled([](const List& x) { return layer_norm(x[0], x[1], x[2]); }, {input({300, 256}, bf16), gain, gain})}) {
    all.insert(all.end(), more.begin(), more.end());
  }
  return all;
}

TEST(Ptx, OfDerivativesSpillsNoRegisters) {
  const std::vector<std::string> kernels = compile_all(derivatives(), kCuda);
  EXPECT_THAT(kernels, testing::Contains(HasSubstr(".entry sinter_chain")).Times(3));
  if (!is_installed("ptxas")) GTEST_SKIP() << "ptxas is not installed, so the PTX was not assembled";
  expect_accepted(kernels, R"(ptxas -arch=sm_90 --warn-on-spills --warning-as-error -o /dev/null "$KERNEL")");
}

TEST(Spirv, IsValidWithWideSubgroupsAndWithNone) {
  if (!is_installed("spirv-val")) GTEST_SKIP() << "spirv-val is not installed";
  for (const int subgroup_size : {1, 64}) {
    const Target target{.kind = DeviceKind::kVulkan, .subgroup_size = subgroup_size, .inline_argument_bytes = 128};
    expect_accepted(assorted_kernels(target), R"(spirv-val --target-env vulkan1.2 "$KERNEL")");
  }
}

#ifdef __x86_64__
// The compiler throws if the code would call a library, as it might for an instruction that the processor lacks.
TEST(CpuCode, StandsAloneOnOlderProcessors) {
  EXPECT_GT(assorted_kernels({.architecture = "x86-64-v2", .vector_bytes = 16}).size(), 20);
  EXPECT_GT(assorted_kernels({.architecture = "x86-64-v3", .vector_bytes = 32}).size(), 20);
  const std::vector<Tensor> work = {matrix_transpose(input({43, 45}, bf16)),
                                    max_pool2d(input({2, 3, 19, 45}, bf16), 2, {.padding = 1}),
                                    linear(input({4, 37}, f16), input({70, 37}, f16))};
  EXPECT_EQ(compile_all(work, {.architecture = "x86-64-v2", .vector_bytes = 16}).size(), 3);
  EXPECT_EQ(compile_all(work, {.architecture = "x86-64-v3", .vector_bytes = 32}).size(), 3);
}
#endif

}  // namespace
}  // namespace sinter::test
