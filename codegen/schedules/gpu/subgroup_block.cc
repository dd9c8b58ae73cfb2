#include "codegen/schedules/gpu/subgroup_block.h"

#include <algorithm>

namespace sinter::codegen {
namespace {

// The squarer the subgroups' blocks, the less they read of shared memory.
int subgroups_across(int rows, int columns, int subgroups) {
  int across = 1;
  while (across < subgroups && columns / across > rows / (subgroups / across)) across *= 2;
  return across;
}

}  // namespace

SubgroupBlock::SubgroupBlock(GpuBuilder& gpu, MatrixUnit& unit, int threads, int rows, int columns, int products)
    : unit_(unit),
      across_(subgroups_across(rows, columns, threads / gpu.target().subgroup_size)),
      rows_(rows, unit.shape().rows, gpu.subgroup() / across_, threads / gpu.target().subgroup_size / across_),
      columns_(columns, unit.shape().columns, gpu.subgroup() % across_, across_),
      sums_(static_cast<std::size_t>(products) * rows_.count * columns_.count) {
  std::ranges::generate(sums_, [&] { return unit.declare_sum(); });
}

void SubgroupBlock::clear() {
  for (const SumMatrix sum : sums_) unit_.clear(sum);
}

std::vector<OperandMatrix> SubgroupBlock::load(const TileLines& tile, bool is_left, int depth) const {
  const Part& part = is_left ? rows_ : columns_;
  const Val first = tile.offset(part.start);
  std::vector<OperandMatrix> matrices;
  for (int i = 0; i < part.count; ++i) {
    const MatrixPlace place{first + tile.distance(i * part.extent, depth), tile.line_bytes,
                            is_left != tile.runs_along_depth};
    matrices.push_back(is_left ? unit_.load_left(place) : unit_.load_right(place));
  }
  return matrices;
}

void SubgroupBlock::multiply(const TileLines& left, std::span<const TileLines> rights, int depth) {
  for (int step = 0; step < depth; step += unit_.shape().depth) {
    const std::vector<OperandMatrix> a = load(left, true, step);
    auto sum = sums_.begin();
    for (const TileLines& right : rights) {
      const std::vector<OperandMatrix> b = load(right, false, step);
      for (const OperandMatrix row : a) {
        for (const OperandMatrix column : b) unit_.add_product(*sum++, row, column);
      }
    }
  }
}

void SubgroupBlock::scale_rows(int factors) {
  for (int i = 0; i < std::ssize(sums_); ++i) {
    unit_.scale_rows(sums_[i], (rows_.at(i / columns_.count % rows_.count) * shared_size(Type::kF32)) + factors);
  }
}

std::vector<Fragment> SubgroupBlock::fragments() const {
  std::vector<Fragment> all;
  all.reserve(sums_.size());
  for (int i = 0; i < std::ssize(sums_); ++i) {
    all.push_back({.row = rows_.at(i / columns_.count % rows_.count),
                   .column = columns_.at(i % columns_.count),
                   .product = i / columns_.count / rows_.count,
                   .store_block = [this, i](const Val& offset, int line_bytes, bool columns_are_lines) {
                     unit_.store_sum({offset, line_bytes, columns_are_lines}, sums_[i]);
                   }});
  }
  return all;
}

}  // namespace sinter::codegen
