// An f16 or bf16 matmul on tensor cores, through mma.sync.
//
// Tiles of both operands pass through a ring of stages in shared memory, filled by asynchronous copies. Each warp
// reads fragments of them with ldmatrix, and keeps its part of the tile in registers, in f32.
#include <algorithm>
#include <vector>

#include "codegen/schedules/gpu_tile.h"
#include "codegen/schedules/schedules.h"
#include "codegen/storage.h"

namespace sinter::codegen {
namespace {

// One stage is being multiplied while the others are on their way. Three of the largest tile fit every sm_80 and later.
constexpr int kStages = 3;
constexpr int kWarpSize = 32;
constexpr int kWarpRows = 2;
// One ldmatrix reads a block of 16 by 16 elements, as four matrices of 8 by 8 whose rows are 16-byte chunks.
constexpr int kBlock = 16;
constexpr int kChunk = 8;
constexpr int kItemBytes = 2;

/// An operand's tile in one stage. It keeps the orientation that it has in memory; ldmatrix transposes if need be.
class StagedTile {
 public:
  StagedTile(CudaBuilder& gpu, const Frame& frame, const TileOperand& operand, int start, const Val& warp, int warps)
      : gpu_(gpu),
        frame_(frame),
        operand_(operand),
        start_(start),
        blocks_(operand.size / warps / kBlock),
        warp_start_(warp * (blocks_ * kBlock)) {}

  [[nodiscard]] int end() const { return start_ + (operand_.size * operand_.depth * kItemBytes); }
  /// The warp's part of the outer dimension.
  [[nodiscard]] int blocks() const { return blocks_; }
  [[nodiscard]] const Val& warp_start() const { return warp_start_; }

  void fill(const Val& stage, const Val& k) const {
    const Expr& source = frame_.kernel().exprs[operand_.value];
    const int turns = TileVector::turns(frame_, operand_);
    if (source.kind == ExprKind::kLoad && operand_.lanes == kChunk &&
        operand_.analysis.is_aligned(source.operands[0])) {
      for (int turn = 0; turn < turns; ++turn) {
        const TileVector at(gpu_, frame_, operand_, stage.constant(turn));
        at.visit(frame_, operand_, k, [&](Point& point, const Val& inside) {
          const Elements chunk{frame_.buffer(source.immediate), point[source.operands[0]], kItemBytes};
          gpu_.copy_async(stage + offset(at.slow, at.fast), GpuBuilder::address(chunk), inside);
        });
      }
      return;
    }
    // What cannot be copied a chunk at a time goes through registers, a few vectors in flight at once.
    const int unroll = std::min(turns, kChunk);
    gpu_.when(k < frame_.extent(Dim::kReduced), [&] {
      gpu_.loop(stage.constant(0), stage.constant(turns), unroll, [&](const Val& turn) {
        Vals offsets;
        Vals vectors;
        for (int i = 0; i < unroll; ++i) {
          const TileVector at(gpu_, frame_, operand_, turn + i);
          offsets.push_back(stage + offset(at.slow, at.fast));
          at.visit(frame_, operand_, k, [&](Point& point, const Val& inside) {
            vectors.push_back(to_bits(select(inside, point[operand_.value], 0), source.dtype));
          });
        }
        for (int i = 0; i < unroll; ++i)
          gpu_.store_shared_bits(offsets[i], broadcast(vectors[i], operand_.lanes), kItemBytes);
      });
    });
  }

  /// The warp's blocks at one step in depth. The four matrices of each come in the order of mma.sync's registers:
  /// outer half first for the left operand, and depth half first for the right, which is then two fragments.
  [[nodiscard]] Vals read_blocks(const Val& stage, int step) const {
    const Val thread = gpu_.thread();
    const Val row = thread % kChunk;
    const Val odd = thread & kChunk;
    const Val late = (thread & kBlock) >> 1;
    const bool is_left = operand_.outer == Dim::kRow;
    const Val depth = (is_left ? late : odd) + step;
    const Val outer = warp_start_ + (is_left ? odd : late);
    Vals blocks;
    for (int block = 0; block < blocks_; ++block) {
      // Whole blocks of rows leave the swizzle as it is, so they are added last, to become immediate offsets.
      const Val place = operand_.runs_along_depth()
                            ? stage + offset(outer + row, depth) + (block * kBlock * row_bytes())
                            : stage + offset(depth + row, outer + (block * kBlock));
      blocks.push_back(gpu_.load_matrices(place, !operand_.runs_along_depth()));
    }
    return blocks;
  }

 private:
  [[nodiscard]] int row_bytes() const { return operand_.fast_size() * kItemBytes; }

  // The chunks of a row are permuted by the row's number, so that a column of eight chunks covers all the banks.
  [[nodiscard]] Val offset(const Val& slow, const Val& fast) const {
    return (slow * row_bytes()) + ((fast ^ (slow % kChunk * kChunk)) * kItemBytes) + start_;
  }

  CudaBuilder& gpu_;
  const Frame& frame_;
  const TileOperand& operand_;
  int start_;
  int blocks_;
  Val warp_start_;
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
std::vector<Fragment> locate(CudaBuilder& gpu, const StagedTile& left, const StagedTile& right, const Vals& sums) {
  const Val row = left.warp_start() + (gpu.thread() % kWarpSize / 4);
  const Val column = right.warp_start() + (gpu.thread() % 4 * 2);
  const int halves = 2 * right.blocks();
  std::vector<Fragment> fragments;
  for (int i = 0; i < std::ssize(sums); ++i) {
    for (int lower = 0; lower < 2; ++lower) {
      fragments.push_back({row + ((i / halves * kBlock) + (lower * kChunk)), column + (i % halves * kChunk),
                           slice(sums[i], 2 * lower, 2)});
    }
  }
  return fragments;
}

}  // namespace

void emit_tensor_core_matmul(CudaBuilder& gpu, const Frame& frame) {
  const KernelDescription& kernel = frame.kernel();
  const DType dtype = kernel.exprs[kernel.product()].dtype;
  const int depth = kernel.tile.depth;
  const TileOrigin origin(frame);
  const TileOperand left_operand(frame, origin, TileOperand::Side::kLeft);
  const TileOperand right_operand(frame, origin, TileOperand::Side::kRight);
  const int warp_columns = kernel.threads.threads() / kWarpSize / kWarpRows;
  const Val warp = gpu.thread() / kWarpSize;
  const StagedTile left(gpu, frame, left_operand, 0, warp / warp_columns, kWarpRows);
  const StagedTile right(gpu, frame, right_operand, left.end(), warp % warp_columns, warp_columns);
  const int stage_bytes = right.end();
  const int shared_bytes = kStages * stage_bytes;
  gpu.reserve_shared(shared_bytes);

  const auto fill = [&](const Val& stage, const Val& k) {
    left.fill(stage, k);
    right.fill(stage, k);
    gpu.commit_copies();
  };
  const int lead = kStages - 1;
  gpu.loop(warp.constant(0), warp.constant(lead), 1,
           [&](const Val& i) { fill(i * stage_bytes, frame.index(i * depth)); });

  // The state is the accumulators, the stage to multiply, and the one before it in the ring, which is free.
  Vals state(static_cast<std::size_t>(left.blocks()) * right.blocks() * 2, broadcast(gpu.constant(Type::kF32, 0), 4));
  state.insert(state.end(), {warp.constant(0), warp.constant(lead * stage_bytes)});
  state = gpu.loop(frame.index(0), frame.extent(Dim::kReduced), depth, state, [&](const Val& k, const Vals& before) {
    Vals sums(before.begin(), before.end() - 2);
    const Val& stage = before[sums.size()];
    gpu.wait_for_copies(lead - 1);
    gpu.barrier();
    Vals a = left.read_blocks(stage, 0);
    Vals b = right.read_blocks(stage, 0);
    for (int step = kBlock; step < depth; step += kBlock) {
      Vals next_a = left.read_blocks(stage, step);
      Vals next_b = right.read_blocks(stage, step);
      multiply_blocks(gpu, dtype, a, b, sums);
      if (step == kBlock) fill(before.back(), k + (lead * depth));
      a = std::move(next_a);
      b = std::move(next_b);
    }
    multiply_blocks(gpu, dtype, a, b, sums);
    sums.insert(sums.end(), {select(stage == lead * stage_bytes, 0, stage + stage_bytes), stage});
    return sums;
  });
  state.resize(state.size() - 2);

  gpu.wait_for_copies(0);
  gpu.barrier();
  emit_epilogue(gpu, frame, origin, locate(gpu, left, right, state), shared_bytes);
}

}  // namespace sinter::codegen
