#include "codegen/schedules/gpu/attention.h"

namespace sinter::codegen {
namespace {

Vals single_lanes(const Vals& sums) {
  const Val all = join(sums);
  Vals lanes;
  for (int i = 0; i < all.lanes(); ++i) lanes.push_back(lane(all, i));
  return lanes;
}

}  // namespace

Vals ThreadProducts::by_rows(const Vals& sums) const {
  Vals vectors;
  for (auto first = sums.begin(); first != sums.end(); first += width())
    vectors.push_back(join({first, first + width()}));
  return vectors;
}

Vals ThreadProducts::start() { return single_lanes(tile_.zeros(rows().size(), width())); }

Vals ThreadProducts::mix(const Val& block, const Vals& sums) { return single_lanes(add_values(block, by_rows(sums))); }

Vals ThreadProducts::rescale(const Vals& sums) {
  Vals vectors = by_rows(sums);
  for (std::size_t i = 0; i < vectors.size(); ++i) {
    vectors[i] = vectors[i] * tile_.shares.get(rows()[i], tile_.number(0), 1);
  }
  return single_lanes(vectors);
}

std::unique_ptr<AttentionProducts> make_products(const AttentionTile& tile) {
  const KernelDescription& kernel = tile.kernel;
  MatrixUnit* unit =
      attends_in_matrices(kernel) ? &tile.gpu.use_matrices(kernel.exprs[kernel.product()].dtype) : nullptr;
  tile.gpu.reserve_shared(tile.layout.bytes);
  if (unit != nullptr) return make_matrix_products(tile, *unit);
  return is_streamed(kernel) ? make_streamed_products(tile) : make_tiled_products(tile);
}

}  // namespace sinter::codegen
