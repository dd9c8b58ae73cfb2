// An f16 or bf16 matmul through Vulkan's cooperative matrices.
//
// Each subgroup keeps a block of the tile in f32 matrices, and loads the operands' matrices from shared memory. The
// next tile of each operand is on its way into registers meanwhile.
#include <algorithm>
#include <cstdlib>
#include <vector>

#include "codegen/schedules/gpu_tile.h"
#include "codegen/schedules/padded_tile.h"
#include "codegen/schedules/schedules.h"

namespace sinter::codegen {
namespace {

/// A subgroup's part of an operand's outer dimension: `count` matrices of `extent` each.
struct SubgroupPart {
  SubgroupPart(const PaddedTile& tile, int extent, const Val& part, int parts)
      : tile(tile), extent(extent), count(tile.operand().size / parts / extent), start(part * (count * extent)) {}

  [[nodiscard]] std::vector<OperandMatrix> load(VulkanBuilder& gpu, const Val& stage, int depth) const {
    const bool is_left = tile.operand().outer == Dim::kRow;
    const Val first = stage + tile.offset(start);
    std::vector<OperandMatrix> matrices;
    for (int i = 0; i < count; ++i) {
      const MatrixPlace place{first + tile.distance(i * extent, depth), tile.line_bytes(),
                              is_left != tile.operand().runs_along_depth()};
      matrices.push_back(is_left ? gpu.load_left_matrix(place) : gpu.load_right_matrix(place));
    }
    return matrices;
  }

  const PaddedTile& tile;
  int extent;
  int count;
  Val start;
};

// How many subgroups stand side by side. The squarer their blocks, the less they read of shared memory.
int subgroups_across(const MatmulTile& tile, int subgroups) {
  int across = 1;
  while (across < subgroups && tile.columns / across > tile.rows / (subgroups / across)) across *= 2;
  return across;
}

}  // namespace

void emit_cooperative_matmul(VulkanBuilder& gpu, const Frame& frame) {
  const KernelDescription& kernel = frame.kernel();
  const DType dtype = kernel.exprs[kernel.product()].dtype;
  const MatrixShape shape = cooperative_shape(gpu.target(), dtype).value();
  gpu.use_matrices(dtype, shape);

  const TileOrigin origin(frame);
  const TileOperand left_operand(frame, origin, TileOperand::Side::kLeft);
  const TileOperand right_operand(frame, origin, TileOperand::Side::kRight);
  const PaddedTile left_tile(gpu, frame, left_operand, 0);
  const PaddedTile right_tile(gpu, frame, right_operand, left_tile.end());
  const int stage_bytes = right_tile.end();
  const int shared_bytes = std::max(kernel.tile.stages * stage_bytes, least_epilogue_bytes(kernel));
  gpu.reserve_shared(shared_bytes);

  const int subgroups = kernel.threads.threads() / gpu.target().subgroup_size;
  const int across = subgroups_across(kernel.tile, subgroups);
  const SubgroupPart left(left_tile, shape.rows, gpu.subgroup() / across, subgroups / across);
  const SubgroupPart right(right_tile, shape.columns, gpu.subgroup() % across, across);
  std::vector<SumMatrix> sums(static_cast<std::size_t>(left.count) * right.count);
  std::ranges::generate(sums, [&] { return gpu.zero_matrix(); });

  const auto fetch = [&](const Val& k) {
    Vals fetched;
    left_tile.fetch(k, fetched);
    right_tile.fetch(k, fetched);
    return fetched;
  };
  const auto put = [&](const Val& stage, const Vals& fetched) {
    (void)right_tile.put(stage, left_tile.put(stage, fetched));
  };
  const int depth = kernel.tile.depth;
  const int order = kernel.kept_length;
  const auto multiply = [&](const Val& stage, const std::function<void()>& before_last) {
    for (int step = 0; step < depth; step += shape.depth) {
      const std::vector<OperandMatrix> a = left.load(gpu, stage, step);
      const std::vector<OperandMatrix> b = right.load(gpu, stage, step);
      if (step + shape.depth == depth) before_last();
      for (std::size_t i = 0; i < sums.size(); ++i) gpu.add_product(sums[i], a[i / b.size()], b[i % b.size()]);
    }
  };
  const auto stage_at = [&](const Val& k) { return convert(k / depth % kernel.tile.stages, Type::kU32) * stage_bytes; };
  if (order < 2) {
    gpu.loop(frame.index(0), frame.extent(Dim::kReduced), depth, fetch(frame.index(0)),
             [&](const Val& k, const Vals& fetched) {
               put(stage_at(k), fetched);
               Vals next;
               if (order == 0) next = fetch(k + depth);
               gpu.barrier();
               if (order == 1) next = fetch(k + depth);
               multiply(stage_at(k), [] {});
               if (kernel.tile.stages == 1) gpu.barrier();
               return next;
             });
  } else {
    put(gpu.constant(Type::kU32, 0), fetch(frame.index(0)));
    gpu.loop(frame.index(0), frame.extent(Dim::kReduced), depth, fetch(frame.index(depth)),
             [&](const Val& k, const Vals& fetched) {
               gpu.barrier();
               Vals next;
               multiply(stage_at(k), [&] {
                 if (kernel.tile.stages == 1) gpu.barrier();
                 put(stage_at(k + depth), fetched);
                 next = fetch(k + (2 * depth));
               });
               return next;
             });
  }
  gpu.barrier();

  std::vector<Fragment> blocks;
  for (int i = 0; i < std::ssize(sums); ++i) {
    blocks.push_back({.row = left.start + (i / right.count * shape.rows),
                      .column = right.start + (i % right.count * shape.columns),
                      .store_block = [&, i](const Val& offset, int line_bytes, bool columns_are_lines) {
                        gpu.store_matrix({offset, line_bytes, columns_are_lines}, sums[i]);
                      }});
  }
  emit_epilogue(gpu, frame, origin, blocks, shared_bytes);
}

}  // namespace sinter::codegen
