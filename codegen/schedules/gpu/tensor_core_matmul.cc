// An f16 or bf16 matmul on tensor cores, through mma.sync.
//
// Each warp reads fragments of the staged tiles with ldmatrix, and keeps its part of the result in registers, in f32.
#include <span>
#include <utility>
#include <vector>

#include "codegen/schedules/gpu/staged_tile.h"
#include "codegen/schedules/gpu/tile.h"
#include "codegen/schedules/schedules.h"

namespace sinter::codegen {
namespace {

// The warps stand in this many rows.
constexpr int kWarpsDown = 2;
// One ldmatrix reads a block of 16 by 16 elements, as four matrices of 8 by 8.
constexpr int kBlock = 16;

/// A warp's part of the outer dimension, in the left operand or in each of the right ones.
struct WarpPart {
  WarpPart(std::span<const StagedTile> tiles, const Val& warp, int warps)
      : tiles(tiles), blocks(tiles[0].operand().size / warps / kBlock), start(warp * (blocks * kBlock)) {}

  [[nodiscard]] int all_blocks() const { return static_cast<int>(tiles.size()) * blocks; }

  /// The blocks at one step in depth. The four matrices of each come in the order of mma.sync's registers: outer half
  /// first for the left operand, and depth half first for the right, which is then two fragments.
  [[nodiscard]] Vals read(CudaBuilder& gpu, const Val& stage, int step) const {
    const Val thread = gpu.thread();
    const Val row = thread % kChunk;
    const Val odd = thread & kChunk;
    const Val late = (thread & kBlock) >> 1;
    const bool is_left = tiles[0].operand().outer == Dim::kRow;
    const bool along_depth = tiles[0].operand().runs_along_depth();
    const Val depth = (is_left ? late : odd) + step;
    const Val outer = start + (is_left ? odd : late);
    Vals matrices;
    for (int i = 0; i < all_blocks(); ++i) {
      const StagedTile& tile = tiles[i / blocks];
      const int block = i % blocks;
      // Whole blocks of lines leave the swizzle as it is, so they are added last, to become immediate offsets.
      const Val place = along_depth
                            ? stage + tile.offset(outer + row, depth) + (block * kBlock * StagedTile::kLineBytes)
                            : stage + tile.offset(depth + row, outer + (block * kBlock));
      matrices.push_back(gpu.load_matrices(place, !along_depth));
    }
    return matrices;
  }

  std::span<const StagedTile> tiles;
  /// In each tile.
  int blocks;
  Val start;
};

// The accumulators are a 16x8 fragment for each left block and each half of a right block.
void multiply_blocks(CudaBuilder& gpu, DType dtype, const Vals& left, const Vals& right, Vals& sums) {
  const std::size_t halves = 2 * right.size();
  for (std::size_t i = 0; i < sums.size(); ++i) {
    const Val half = slice(right[i % halves / 2], static_cast<int>(i % 2 * 2), 2);
    sums[i] = gpu.multiply_fragments(dtype, left[i / halves], half, sums[i]);
  }
}

// Thread t of a warp holds columns 2 (t % 4) and the next, in rows t / 4 and 8 further on.
std::vector<Fragment> locate(CudaBuilder& gpu, const WarpPart& left, const WarpPart& right, const Vals& sums) {
  const Val row = left.start + (gpu.thread() % kWarpSize / 4);
  const Val column = right.start + (gpu.thread() % 4 * 2);
  const int halves = 2 * right.blocks;
  const int all_halves = 2 * right.all_blocks();
  std::vector<Fragment> fragments;
  for (int i = 0; i < std::ssize(sums); ++i) {
    for (int lower = 0; lower < 2; ++lower) {
      fragments.push_back({row + ((i / all_halves * kBlock) + (lower * kChunk)), column + (i % halves * kChunk),
                           slice(sums[i], 2 * lower, 2), i % all_halves / halves});
    }
  }
  return fragments;
}

}  // namespace

void emit_tensor_core_matmul(CudaBuilder& gpu, const Frame& frame) {
  const KernelDescription& kernel = frame.kernel();
  const DType dtype = kernel.exprs[kernel.product()].dtype;
  const TileOrigin origin(frame);
  const StageRing ring(gpu, frame, origin);
  const int warp_columns = kernel.threads.threads() / kWarpSize / kWarpsDown;
  const Val warp = gpu.thread() / kWarpSize;
  const WarpPart left({&ring.left(), 1}, warp / warp_columns, kWarpsDown);
  const WarpPart right(ring.rights(), warp % warp_columns, warp_columns);

  const Vals zeros(static_cast<std::size_t>(left.blocks) * right.all_blocks() * 2,
                   broadcast(gpu.constant(Type::kF32, 0), 4));
  const Vals totals = ring.walk(zeros, [&](const Val& stage, Vals sums, const auto& refill) {
    ring.wait_for_oldest();
    gpu.barrier();
    Vals a = left.read(gpu, stage, 0);
    Vals b = right.read(gpu, stage, 0);
    for (int step = kStep; step < kernel.tile.depth; step += kStep) {
      Vals next_a = left.read(gpu, stage, step);
      Vals next_b = right.read(gpu, stage, step);
      multiply_blocks(gpu, dtype, a, b, sums);
      if (step == kStep) refill();
      a = std::move(next_a);
      b = std::move(next_b);
    }
    multiply_blocks(gpu, dtype, a, b, sums);
    return sums;
  });
  gpu.barrier();
  emit_epilogue(gpu, frame, origin, locate(gpu, left, right, totals), ring.bytes());
}

}  // namespace sinter::codegen
