// Matmuls for Vulkan devices that have cooperative matrices, checked by their instructions, since few machines can run
// them and Debian 12's spirv-val does not know them.
#include <algorithm>
#include <cstring>
#include <map>
#include <set>
#include <vector>

#include "fusers/kernels/scheduling/cooperative_tiles.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "passes/planner.h"
#include "runtime/compiler.h"
#include "sinter/sinter.h"
#include "tensor/record.h"
#include "tests/support/inputs.h"

namespace sinter::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::IsSupersetOf;
using testing::Not;

// Numbers from the specifications of SPIR-V and its extensions.
enum class Opcode : std::uint16_t {
  kMemoryModel = 14,
  kCapability = 17,
  kTypeVector = 23,
  kTypeArray = 28,
  kConstant = 43,
  kStore = 62,
  kAccessChain = 65,
  kControlBarrier = 224,
  kTypeMatrix = 4456,
  kMatrixLoad = 4457,
  kMatrixStore = 4458,
  kMatrixMulAdd = 4459,
};
constexpr std::uint32_t kFloat16 = 9;
constexpr std::uint32_t kBfloat16Type = 5116;
constexpr std::uint32_t kBfloat16Matrices = 5118;
constexpr std::uint32_t kMemoryModelCapability = 5345;
constexpr std::uint32_t kMatrices = 6022;
constexpr std::uint32_t kVulkanMemoryModel = 3;
constexpr std::uint32_t kNonPrivatePointer = 0x20;
constexpr std::uint32_t kMakeAvailableAndVisible = 0x6000;
constexpr std::uint32_t kRowMajor = 0;
constexpr std::uint32_t kColumnMajor = 1;

using Words = std::vector<std::uint32_t>;

class Module {
 public:
  Module(const DeviceProperties& device, const KernelDescription& kernel) {
    constexpr std::size_t kHeaderWords = 5;
    const Bytes code = compile_kernel(device.target, encode(kernel)).code;
    Words words(code.size() / 4);
    std::memcpy(words.data(), code.data(), code.size());
    for (auto at = words.begin() + kHeaderWords; at != words.end(); at += *at >> 16) {
      instructions_[static_cast<Opcode>(*at & 0xffff)].emplace_back(at + 1, at + (*at >> 16));
    }
  }

  /// That operand of each such instruction that has it.
  Words operands(Opcode opcode, std::size_t position) {
    Words found;
    for (const Words& all : instructions_[opcode]) found.push_back(position < all.size() ? all[position] : 0);
    return found;
  }

  /// The same where it names a constant, as its value.
  Words constants(Opcode opcode, std::size_t position) {
    Words found = operands(opcode, position);
    for (std::uint32_t& id : found) id = definition(Opcode::kConstant, 1, id).at(2);
    return found;
  }

  /// The size of the only array of 16-byte vectors.
  std::int64_t shared_bytes() {
    for (const Words& array : instructions_[Opcode::kTypeArray]) {
      if (definition(Opcode::kTypeVector, 0, array[1]).empty()) continue;
      return std::int64_t{16} * definition(Opcode::kConstant, 1, array[2]).at(2);
    }
    return 0;
  }

  /// The memory operand of each store into an array. Only shared memory is written so.
  Words shared_stores() {
    Words found;
    for (const Words& store : instructions_[Opcode::kStore]) {
      if (!definition(Opcode::kAccessChain, 1, store[0]).empty()) found.push_back(store.size() > 2 ? store[2] : 0);
    }
    return found;
  }

 private:
  Words definition(Opcode opcode, std::size_t position, std::uint32_t id) {
    const std::vector<Words>& all = instructions_[opcode];
    const auto found = std::ranges::find(all, id, [&](const Words& words) { return words[position]; });
    return found == all.end() ? Words{} : *found;
  }

  std::map<Opcode, std::vector<Words>> instructions_;
};

DeviceProperties device_with(MatrixShape f16_matrices, MatrixShape bf16_matrices, int subgroup_size = 32) {
  return {.target = {.kind = DeviceKind::kVulkan,
                     .subgroup_size = subgroup_size,
                     .inline_argument_bytes = 128,
                     .f16_matrices = f16_matrices,
                     .bf16_matrices = bf16_matrices},
          .max_workgroup_size = 1024,
          .max_shared_bytes = 48 << 10,
          .bytes_per_second = 1e12,
          .flops_per_second = 2e13,
          .matrix_flops_per_second = 1e14,
          .launch_seconds = 3e-6};
}

constexpr MatrixShape kSquare{16, 16, 16};

KernelDescription only_kernel(const Tensor& output, const DeviceProperties& device) {
  const Plan plan = Planner(ProviderRegistry::global(), device).plan(snapshot(std::vector{output}).graph);
  EXPECT_EQ(plan.steps.size(), 1);
  return decode<KernelDescription>(plan.steps.at(0).operation->kernels().at(0));
}

Tensor matrix(DType dtype) { return random_tensor({256, 256}, dtype, 1); }

Module module_of(const Tensor& output, const DeviceProperties& device) { return {device, only_kernel(output, device)}; }

TEST(CooperativeMatmul, DeclaresWhatItsDTypeNeedsAndNoMore) {
  const DeviceProperties device = device_with(kSquare, kSquare);
  const auto capabilities = [&](DType dtype) {
    return module_of(gelu(linear(matrix(dtype), matrix(dtype))), device).operands(Opcode::kCapability, 0);
  };
  EXPECT_THAT(capabilities(f16),
              AllOf(IsSupersetOf({kMatrices, kMemoryModelCapability, kFloat16}), Not(Contains(kBfloat16Type))));
  EXPECT_THAT(capabilities(bf16),
              AllOf(IsSupersetOf({kMatrices, kMemoryModelCapability, kBfloat16Type, kBfloat16Matrices}),
                    Not(Contains(kFloat16))));
}

TEST(CooperativeMatmul, IsNotUsedForADTypeThatTheDeviceLacks) {
  for (const DType dtype : {bf16, f32}) {
    Module module = module_of(matmul(matrix(dtype), matrix(dtype)), device_with(kSquare, {}));
    EXPECT_THAT(module.operands(Opcode::kCapability, 0), Not(Contains(kMatrices))) << dtype;
    EXPECT_THAT(module.operands(Opcode::kMemoryModel, 1), Not(Contains(kVulkanMemoryModel))) << dtype;
  }
}

TEST(CooperativeAttention, AndItsBackwardPassFitAnyDevice) {
  DeviceProperties least = device_with({8, 16, 8}, {}, 16);
  least.max_shared_bytes = 32 << 10;
  const auto loss = [](const std::vector<Tensor>& x) {
    return sum(square(scaled_dot_product_attention(x[0], x[1], x[2])));
  };
  const Tensor x = random_tensor({8, 512, 64}, f16, 1);
  const Graph graph = snapshot(grad(loss)(std::vector{x, x, x})).graph;
  for (const DeviceProperties& device : {device_with(kSquare, {}), device_with(kSquare, {}, 64), least}) {
    std::vector<Schedule> schedules;
    for (const Step& step : Planner(ProviderRegistry::global(), device).plan(graph).steps) {
      if (step.provider != "attention") continue;
      const auto kernel = decode<KernelDescription>(step.operation->kernels().at(0));
      schedules.push_back(kernel.schedule);
      Module module(device, kernel);
      EXPECT_THAT(module.operands(Opcode::kMatrixMulAdd, 0), Not(IsEmpty()));
      EXPECT_LE(module.shared_bytes(), device.max_shared_bytes);
    }
    using enum Schedule;
    EXPECT_THAT(schedules, ElementsAre(kMatrixAttention, kMatrixChain, kMatrixChain, kMatrixChain));
  }
}

TEST(CooperativeMatmul, OrdersSharedMemoryInVulkansMemoryModel) {
  Module module = module_of(matmul(matrix(bf16), matrix(bf16)), device_with({}, kSquare));
  EXPECT_THAT(module.operands(Opcode::kMemoryModel, 1), ElementsAre(kVulkanMemoryModel));
  for (const Words& accesses :
       {module.operands(Opcode::kMatrixLoad, 5), module.operands(Opcode::kMatrixStore, 4), module.shared_stores()}) {
    EXPECT_THAT(accesses, AllOf(Not(IsEmpty()), Each(kNonPrivatePointer)));
  }
  Words semantics = module.constants(Opcode::kControlBarrier, 2);
  for (std::uint32_t& each : semantics) each &= kMakeAvailableAndVisible;
  EXPECT_THAT(semantics, AllOf(Not(IsEmpty()), Each(kMakeAvailableAndVisible)));
}

TEST(CooperativeMatmul, KeepsTheOrientationOfItsOperandsAndItsResult) {
  const DeviceProperties device = device_with(kSquare, {});
  const Tensor x = matrix(f16);
  Module plain = module_of(matmul(x, x), device);
  EXPECT_THAT(plain.constants(Opcode::kMatrixLoad, 3), Each(kRowMajor));
  EXPECT_THAT(plain.constants(Opcode::kMatrixStore, 2), Each(kRowMajor));
  Module turned = module_of(matrix_transpose(matmul(matrix_transpose(x), matrix_transpose(x))), device);
  EXPECT_THAT(turned.constants(Opcode::kMatrixLoad, 3), Each(kColumnMajor));
  EXPECT_THAT(turned.constants(Opcode::kMatrixStore, 2), Each(kColumnMajor));
  // An odd number of chunks.
  for (const std::uint32_t stride : plain.constants(Opcode::kMatrixLoad, 4)) EXPECT_EQ(stride % 2, 1);
}

void expect_whole_tile_within_limits(const KernelDescription& kernel, const DeviceProperties& device) {
  const MatrixShape shape = device.target.f16_matrices;
  Module module(device, kernel);
  EXPECT_LE(kernel.threads.threads(), device.max_workgroup_size);
  EXPECT_THAT(module.shared_bytes(), testing::AllOf(testing::Gt(0), testing::Le(device.max_shared_bytes)));
  EXPECT_THAT(module.constants(Opcode::kTypeMatrix, 3),
              testing::UnorderedElementsAre(shape.rows, shape.depth, shape.rows));
  EXPECT_THAT(module.constants(Opcode::kTypeMatrix, 4),
              testing::UnorderedElementsAre(shape.depth, shape.columns, shape.columns));
  const std::int64_t products =
      std::ssize(module.operands(Opcode::kMatrixMulAdd, 0)) * kernel.threads.threads() / device.target.subgroup_size;
  EXPECT_EQ(products * shape.rows * shape.columns * shape.depth,
            kernel.tile.rows * kernel.tile.columns * kernel.tile.depth);
}

TEST(CooperativeMatmul, HasDistinctCandidatesThatFitTheDevice) {
  DeviceProperties least = device_with({8, 16, 8}, {}, 8);
  least.max_shared_bytes = 16 << 10;
  least.max_workgroup_size = 128;
  for (const DeviceProperties& device : {device_with(kSquare, {}), device_with(kSquare, {}, 64), least}) {
    const KernelDescription kernel = only_kernel(matmul(matrix(f16), matrix(f16)), device);
    for (const std::int64_t rows : {20, 4096}) {
      std::set<Bytes> seen;
      for (KernelDraft draft; draft.variant < draft.variant_count; ++draft.variant) {
        draft.kernel = kernel;
        draft.kernel.extents = {{Size{1}, Size{rows}, Size{4096}, Size{4096}, Size{1}}};
        lay_out_cooperative_tile(draft, device);
        EXPECT_TRUE(seen.insert(encode(draft.kernel)).second);
        expect_whole_tile_within_limits(draft.kernel, device);
      }
      EXPECT_GT(seen.size(), 1);
    }
  }
}

}  // namespace
}  // namespace sinter::test
