#include "codegen/schedules/gpu/row_tile.h"

#include <algorithm>

#include "codegen/storage.h"

namespace sinter::codegen {

int RowTile::Stretch::slot_bytes() const { return shared_size(compute_type(dtype)); }

// Any more would put neighbouring threads' accesses in the same banks.
int RowTile::Stretch::lanes() const { return 16 / slot_bytes(); }

RowTile::RowTile(GpuBuilder& gpu, const Frame& frame, const Val& first_row, int first_byte)
    : gpu_(gpu), frame_(frame), layout_(frame.kernel().threads), first_byte_(first_byte) {
  const KernelDescription& kernel = frame.kernel();
  const Val length = frame.extent(Dim::kReduced);
  start_ = first_row * length;
  count_ = convert(min(frame.extent(Dim::kElement) - first_row, layout_.along_elements) * length, Type::kU32);
  for (const ExprId id : tiled_loads(kernel)) add(loads_, {id, kernel.exprs[id].immediate, kernel.exprs[id].dtype});
  for (const Store& store : kernel.stores) {
    if (is_tiled(kernel, store)) add(stores_, {store.value, store.buffer, store.dtype});
  }
}

void RowTile::add(std::vector<Stretch>& stretches, Stretch stretch) {
  const auto end_of = [&](const Stretch& last) {
    return last.first_byte + (layout_.threads() * layout_.unroll * last.slot_bytes());
  };
  stretch.first_byte = stretches.empty() ? first_byte_ : end_of(stretches.back());
  shared_bytes_ = std::max(shared_bytes_, end_of(stretch) - first_byte_);
  stretches.push_back(stretch);
}

Elements RowTile::in_memory(const Stretch& stretch, const Val& position) const {
  return {frame_.buffer(stretch.buffer), start_ + frame_.index(position), item_size(stretch.dtype)};
}

Vals RowTile::vectors_of(const Stretch& stretch) const {
  Vals positions;
  for (int first = 0; first < layout_.unroll; first += stretch.lanes()) {
    positions.push_back((gpu_.thread() * stretch.lanes()) + (first * layout_.threads()));
  }
  return positions;
}

Val RowTile::position(std::size_t turn) const {
  const Val row = gpu_.thread() / layout_.along_reduced * convert(frame_.extent(Dim::kReduced), Type::kU32);
  return row + (gpu_.thread() % layout_.along_reduced) + (turn * layout_.along_reduced);
}

// A buffer's last vector may pass its end. It is aligned, so it reaches no page that the buffer does not.
void RowTile::load(std::span<Point> points) const {
  if (loads_.empty()) return;
  Vals loaded;
  for (const Stretch& stretch : loads_) {
    for (const Val& at : vectors_of(stretch)) {
      loaded.push_back(gpu_.load(in_memory(stretch, select(at < count_, at, 0)), stretch.lanes(), {}));
    }
  }
  for (auto bits = loaded.begin(); const Stretch& stretch : loads_) {
    for (const Val& at : vectors_of(stretch)) gpu_.store_shared(stretch.slot(at), from_bits(*bits++, stretch.dtype));
  }
  gpu_.barrier();
  for (const Stretch& stretch : loads_) {
    for (std::size_t turn = 0; turn < points.size(); ++turn) {
      points[turn].define(stretch.value,
                          gpu_.load_shared(stretch.slot(position(turn)), compute_type(stretch.dtype), 1));
    }
  }
}

void RowTile::store(std::span<Point> points) const {
  if (stores_.empty()) return;
  if (!loads_.empty()) gpu_.barrier();
  for (std::size_t turn = 0; turn < points.size(); ++turn) {
    Point& point = points[turn];
    for (const Stretch& stretch : stores_) point[stretch.value];
    const auto write = [&] {
      for (const Stretch& stretch : stores_) gpu_.store_shared(stretch.slot(position(turn)), point[stretch.value]);
    };
    if (const Val& inside = point.inside(Dim::kReduced); inside.defined()) {
      gpu_.when(inside, write);
    } else {
      write();
    }
  }
  gpu_.barrier();
  for (const Stretch& stretch : stores_) {
    const auto copy = [&](const Val& at, int lanes, const Val& end) {
      gpu_.when(at < end, [&] {
        const Val values = gpu_.load_shared(stretch.slot(at), compute_type(stretch.dtype), lanes);
        gpu_.store(in_memory(stretch, at), to_bits(values, stretch.dtype), {});
      });
    };
    const Val whole = count_ & -stretch.lanes();
    for (const Val& at : vectors_of(stretch)) copy(at, stretch.lanes(), whole);
    copy(whole + gpu_.thread(), 1, count_);
  }
}

}  // namespace sinter::codegen
