// An f16 or bf16 matmul on Hopper's tensor cores, through wgmma, for operands that the copy engine cannot read.
//
// Each group of four warps has blocks of 64 rows across the whole tile. The tensor cores read both operands straight
// from the stages, and work on one stage while the threads find the addresses for a later one.
#include <vector>

#include "codegen/schedules/gpu/staged_tile.h"
#include "codegen/schedules/gpu/tile.h"
#include "codegen/schedules/schedules.h"
#include "codegen/targets/hopper.h"
#include "ir/pipeline.h"

namespace sinter::codegen {
namespace {

// With no more accumulators than this, a thread can do with a 512th of a multiprocessor's registers.
constexpr int kFewAccumulators = 64;
constexpr int kResidentThreads = 512;

/// The part of a tile that starts at `outer`, a multiple of 64, and at one step in depth.
SwizzledMatrix matrix_at(const StagedTile& tile, const Val& stage, const Val& outer, int step) {
  const bool along_depth = tile.operand().runs_along_depth();
  const Val depth = outer.constant(step);
  return {stage + (along_depth ? tile.offset(outer, depth) : tile.offset(depth, outer)), 0, tile.panel_bytes(),
          along_depth};
}

// Each warp has 16 rows of a block, laid out like a row of mma.sync's fragments.
std::vector<Fragment> locate(CudaBuilder& gpu, const Val& first_row, const Vals& sums) {
  const Val row = first_row + (gpu.thread() % kWarpgroupThreads / kWarpSize * 16) + (gpu.thread() % kWarpSize / 4);
  const Val column = gpu.thread() % 4 * 2;
  std::vector<Fragment> fragments;
  for (int block = 0; block < std::ssize(sums); ++block) {
    for (int pair = 0; pair < sums[block].lanes() / 2; ++pair) {
      fragments.push_back({row + ((block * kBlockRows) + (pair % 2 * kChunk)), column + (pair / 2 * kChunk),
                           slice(sums[block], 2 * pair, 2)});
    }
  }
  return fragments;
}

}  // namespace

void emit_warpgroup_matmul(CudaBuilder& gpu, const Frame& frame) {
  const KernelDescription& kernel = frame.kernel();
  const DType dtype = kernel.exprs[kernel.product()].dtype;
  const int threads = kernel.threads.threads();
  if (kernel.tile.rows * kernel.tile.columns <= kFewAccumulators * threads)
    gpu.limit_registers(kResidentThreads / threads);
  const Hopper hopper(gpu);
  const TileOrigin origin(frame);
  const StageRing ring(gpu, frame, origin);
  const int blocks = kernel.tile.rows / kBlockRows / (threads / kWarpgroupThreads);
  const Val first_row = gpu.thread() / kWarpgroupThreads * (blocks * kBlockRows);
  const auto await_stage = [&] {
    ring.wait_for_oldest();
    hopper.publish_shared();
    gpu.barrier();
  };

  await_stage();
  const Vals zeros(blocks, broadcast(gpu.constant(Type::kF32, 0), kernel.tile.columns / 2));
  const Vals totals = ring.walk(zeros, [&](const Val& stage, Vals sums, const auto& refill) {
    hopper.begin_products();
    for (int step = 0; step < kernel.tile.depth; step += kStep) {
      const SwizzledMatrix right = matrix_at(ring.rights().front(), stage, stage.constant(0), step);
      for (int block = 0; block < blocks; ++block) {
        const SwizzledMatrix left = matrix_at(ring.left(), stage, first_row + (block * kBlockRows), step);
        sums[block] = hopper.multiply(dtype, kernel.tile.columns, left, right, sums[block]);
      }
    }
    hopper.commit_products();
    hopper.wait_for_products(1);
    gpu.barrier();
    refill();
    await_stage();
    return sums;
  });
  hopper.wait_for_products(0);
  gpu.barrier();
  emit_epilogue(gpu, frame, origin, locate(gpu, first_row, totals), ring.bytes());
}

}  // namespace sinter::codegen
