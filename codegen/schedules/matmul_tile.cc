#include "codegen/schedules/matmul_tile.h"

namespace sinter::codegen {
namespace {

// Consecutive workgroups go down a band of this many tile rows before moving right, so that those that run together
// share both operands in the last-level cache.
constexpr int kBandRows = 8;

bool is_score(const Frame& frame, ExprId product) { return frame.kernel().exprs[product].kind == ExprKind::kScore; }

const MatmulTile& tile_of(const Frame& frame, ExprId product) {
  return is_score(frame, product) ? frame.kernel().score_tile : frame.kernel().tile;
}

Dim columns_of(const Frame& frame, ExprId product) { return is_score(frame, product) ? Dim::kReduced : Dim::kElement; }

Val span(const Frame& frame, Dim dim) {
  const KernelDescription& kernel = frame.kernel();
  if (!kernel.row_span.is(0)) return frame.size(dim == Dim::kRow ? kernel.row_span : kernel.group_span);
  return frame.index(dim == Dim::kRow ? kernel.tile.rows * kernel.threads.cluster : kernel.tile.columns);
}

Val tiles_along(const Frame& frame, Dim dim) {
  return convert(ceil_divide(frame.extent(dim), span(frame, dim)), Type::kU32);
}

}  // namespace

Val TileOrigin::count(const Frame& frame) {
  return convert(frame.extent(Dim::kBatch), Type::kU32) * tiles_along(frame, Dim::kRow) *
         tiles_along(frame, Dim::kElement);
}

TileOrigin::TileOrigin(const Frame& frame, const Val& tile) {
  const Val rows = tiles_along(frame, Dim::kRow);
  const Val columns = tiles_along(frame, Dim::kElement);
  const Val in_matrix = tile % (rows * columns);
  const Val band_start = in_matrix / columns / kBandRows * kBandRows;
  const Val in_band = in_matrix - (band_start * columns);
  const Val band_rows = min(rows - band_start, kBandRows);
  batch = frame.index(tile / (rows * columns));
  row = frame.index(band_start + (in_band % band_rows)) * span(frame, Dim::kRow);
  column = frame.index(in_band / band_rows) * span(frame, Dim::kElement);
}

TileOperand::TileOperand(const Frame& frame, const TileOrigin& origin, Side side, ExprId product)
    : value(frame.kernel().exprs[product].operands[static_cast<std::size_t>(side)]),
      outer(side == Side::kLeft ? Dim::kRow : columns_of(frame, product)),
      summed(is_score(frame, product) ? Dim::kInner : Dim::kReduced),
      size(side == Side::kLeft ? tile_of(frame, product).rows : tile_of(frame, product).columns),
      depth(tile_of(frame, product).depth),
      outer_start(side == Side::kLeft ? origin.row : origin.column),
      analysis(frame.kernel().exprs,
               side == Side::kLeft ? tile_of(frame, product).left : tile_of(frame, product).right),
      lanes(analysis.vector().lanes),
      fast(analysis.vector().dim),
      slow(fast == outer ? summed : outer),
      grid_origin(frame, analysis),
      matrix(grid_origin.at(Dim::kBatch, origin.batch)) {}

std::deque<TileOperand> right_operands(const Frame& frame, const TileOrigin& origin) {
  std::deque<TileOperand> operands;
  for (const ExprId product : frame.kernel().products())
    operands.emplace_back(frame, origin, TileOperand::Side::kRight, product);
  return operands;
}

}  // namespace sinter::codegen
