#include "codegen/schedules/matmul_tile.h"

namespace sinter::codegen {
namespace {

// Consecutive workgroups go down a band of this many tile rows before moving right, so that those that run together
// share both operands in the last-level cache.
constexpr int kBandRows = 8;

}  // namespace

TileOrigin::TileOrigin(const Frame& frame) {
  const MatmulTile& tile = frame.kernel().tile;
  const auto tiles = [&](Dim dim, int size) { return convert(ceil_divide(frame.extent(dim), size), Type::kU32); };
  const Val rows = tiles(Dim::kRow, tile.rows);
  const Val columns = tiles(Dim::kElement, tile.columns);
  const Val group = frame.builder().workgroup();
  const Val in_matrix = group % (rows * columns);
  const Val band_start = in_matrix / columns / kBandRows * kBandRows;
  const Val in_band = in_matrix - (band_start * columns);
  const Val band_rows = min(rows - band_start, kBandRows);
  batch = frame.index(group / (rows * columns));
  row = frame.index(band_start + (in_band % band_rows)) * tile.rows;
  column = frame.index(in_band / band_rows) * tile.columns;
}

TileOperand::TileOperand(const Frame& frame, const TileOrigin& origin, Side side)
    : value(frame.kernel().exprs[frame.kernel().product()].operands[static_cast<std::size_t>(side)]),
      outer(side == Side::kLeft ? Dim::kRow : Dim::kElement),
      size(side == Side::kLeft ? frame.kernel().tile.rows : frame.kernel().tile.columns),
      depth(frame.kernel().tile.depth),
      outer_start(side == Side::kLeft ? origin.row : origin.column),
      analysis(frame.kernel().exprs, side == Side::kLeft ? frame.kernel().tile.left : frame.kernel().tile.right),
      lanes(analysis.vector().lanes),
      fast(analysis.vector().dim),
      slow(fast == outer ? Dim::kReduced : outer),
      grid_origin(frame, analysis),
      matrix(grid_origin.at(Dim::kBatch, origin.batch)) {}

}  // namespace sinter::codegen
