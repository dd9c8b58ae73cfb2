// An f16 or bf16 matmul through Vulkan's cooperative matrices.
//
// Each subgroup keeps a block of the tile in f32 matrices, and loads the operands' matrices from shared memory. The
// next tile of each operand is on its way into registers meanwhile.
#include <algorithm>
#include <deque>
#include <span>
#include <vector>

#include "codegen/schedules/gpu/subgroup_block.h"
#include "codegen/schedules/schedules.h"

namespace sinter::codegen {

void emit_cooperative_matmul(GpuBuilder& gpu, const Frame& frame) {
  const KernelDescription& kernel = frame.kernel();
  MatrixUnit& unit = gpu.use_matrices(kernel.exprs[kernel.product()].dtype);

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

  SubgroupBlock sums(gpu, unit, kernel.threads.threads(), kernel.tile.rows, kernel.tile.columns,
                     static_cast<int>(products.size()));
  sums.clear();
  std::vector<TileLines> lines(tiles.size());
  std::ranges::transform(tiles, lines.begin(), &PaddedTile::lines);

  const auto fetch = [&](const Val& k) {
    Vals fetched;
    for (const PaddedTile& tile : tiles) tile.fetch(k, fetched);
    return fetched;
  };
  gpu.loop(frame.index(0), frame.extent(Dim::kReduced), kernel.tile.depth, fetch(frame.index(0)),
           [&](const Val& k, const Vals& fetched) {
             std::span<const Val> rest = fetched;
             for (const PaddedTile& tile : tiles) rest = tile.put(rest);
             gpu.barrier();
             Vals next = fetch(k + kernel.tile.depth);
             sums.multiply(lines[0], std::span(lines).subspan(1), kernel.tile.depth);
             gpu.barrier();
             return next;
           });

  emit_epilogue(gpu, frame, origin, sums.fragments(), shared_bytes);
}

}  // namespace sinter::codegen
