// An f16 or bf16 matmul through Vulkan's cooperative matrices.
//
// Each subgroup keeps a block of the tile in f32 matrices, and loads the operands' matrices from shared memory. The
// next tile of each operand is on its way into registers meanwhile.
#include <algorithm>
#include <deque>
#include <span>
#include <vector>

#include "codegen/schedules/gpu_tile.h"
#include "codegen/schedules/padded_tile.h"
#include "codegen/schedules/schedules.h"

namespace sinter::codegen {
namespace {

/// A subgroup's part of an operand's outer dimension: `count` matrices of `extent` each.
struct SubgroupPart {
  SubgroupPart(int size, int extent, const Val& part, int parts)
      : extent(extent), count(size / parts / extent), start(part * (count * extent)) {}

  [[nodiscard]] std::vector<OperandMatrix> load(VulkanBuilder& gpu, const PaddedTile& tile, int depth) const {
    const bool is_left = tile.operand().outer == Dim::kRow;
    const Val first = tile.offset(start);
    std::vector<OperandMatrix> matrices;
    for (int i = 0; i < count; ++i) {
      const MatrixPlace place{first + tile.distance(i * extent, depth), tile.line_bytes(),
                              is_left != tile.operand().runs_along_depth()};
      matrices.push_back(is_left ? gpu.load_left_matrix(place) : gpu.load_right_matrix(place));
    }
    return matrices;
  }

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

  // The left operand, and then the right one of each product.
  const TileOrigin origin(frame);
  const std::vector<ExprId> products = kernel.products();
  std::deque<TileOperand> operands;
  operands.emplace_back(frame, origin, TileOperand::Side::kLeft);
  for (const ExprId product : products) operands.emplace_back(frame, origin, TileOperand::Side::kRight, product);
  std::deque<PaddedTile> tiles;
  for (const TileOperand& operand : operands)
    tiles.emplace_back(gpu, frame, operand, tiles.empty() ? 0 : tiles.back().end());
  const int shared_bytes =
      std::max(tiles.back().end(), static_cast<int>(products.size()) * least_epilogue_bytes(kernel));
  gpu.reserve_shared(shared_bytes);

  const int subgroups = kernel.threads.threads() / gpu.target().subgroup_size;
  const int across = subgroups_across(kernel.tile, subgroups);
  const SubgroupPart left(kernel.tile.rows, shape.rows, gpu.subgroup() / across, subgroups / across);
  const SubgroupPart right(kernel.tile.columns, shape.columns, gpu.subgroup() % across, across);
  const int per_product = left.count * right.count;
  std::vector<SumMatrix> sums(products.size() * per_product);
  std::ranges::generate(sums, [&] { return gpu.zero_matrix(); });

  const auto fetch = [&](const Val& k) {
    Vals fetched;
    for (const PaddedTile& tile : tiles) tile.fetch(k, fetched);
    return fetched;
  };
  const auto multiply = [&](int depth) {
    const std::vector<OperandMatrix> a = left.load(gpu, tiles[0], depth);
    for (int product = 0; product < std::ssize(products); ++product) {
      const std::vector<OperandMatrix> b = right.load(gpu, tiles[1 + product], depth);
      for (int i = 0; i < per_product; ++i) {
        gpu.add_product(sums[(product * per_product) + i], a[i / right.count], b[i % right.count]);
      }
    }
  };
  gpu.loop(frame.index(0), frame.extent(Dim::kReduced), kernel.tile.depth, fetch(frame.index(0)),
           [&](const Val& k, const Vals& fetched) {
             std::span<const Val> rest = fetched;
             for (const PaddedTile& tile : tiles) rest = tile.put(rest);
             gpu.barrier();
             Vals next = fetch(k + kernel.tile.depth);
             for (int depth = 0; depth < kernel.tile.depth; depth += shape.depth) multiply(depth);
             gpu.barrier();
             return next;
           });

  std::vector<Fragment> blocks;
  blocks.reserve(sums.size());
  for (int i = 0; i < std::ssize(sums); ++i) {
    blocks.push_back({.row = left.start + (i % per_product / right.count * shape.rows),
                      .column = right.start + (i % right.count * shape.columns),
                      .product = i / per_product,
                      .store_block = [&, i](const Val& offset, int line_bytes, bool columns_are_lines) {
                        gpu.store_matrix({offset, line_bytes, columns_are_lines}, sums[i]);
                      }});
  }
  emit_epilogue(gpu, frame, origin, blocks, shared_bytes);
}

}  // namespace sinter::codegen
