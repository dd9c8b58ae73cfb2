// What a kernel computes at each point of its grid, for exact shapes.
#pragma once

#include <cstdint>
#include <tuple>
#include <vector>

#include "ir/index_algebra.h"
#include "ir/kernel.h"
#include "sinter/provider.h"

namespace sinter {

/// What a kernel's buffer is, in the terms of `RunContext`.
struct Binding {
  enum class Kind : std::uint8_t { kInput, kOutput, kCheck, kScratch };

  Kind kind = Kind::kInput;
  /// Its number among those of its kind; for scratch, a byte offset.
  std::int64_t index = 0;
  std::int64_t bytes = 0;
};

auto fields(Record<Binding> auto& b) { return std::tie(b.kind, b.index); }

/// A segment's expressions and stores. Its scalars are numbered as in the segment.
struct ScalarProgram {
  IndexAlgebra algebra;
  std::vector<Store> stores;
  std::vector<Binding> buffers;
  PerDim<std::int64_t> extents;
  /// Whether each point of the grid stands for a block of elements; see `blocking.h` and `quantized_products.h`.
  bool blocked = false;
};

/// A program on a grid of these extents, with the buffers of `source` and nothing to compute yet.
ScalarProgram empty_like(const ScalarProgram& source, const PerDim<std::int64_t>& extents);

/// The coordinates of a program's own grid.
PerDim<ExprId> coordinates_of(ScalarProgram& program);

/// What to store for a value: itself, less a last rounding, which the store does to the same bits.
ExprId value_to_store(const IndexAlgebra& algebra, ExprId value);

/// Adds a buffer at the end of the scratch memory, and returns its number.
std::uint32_t add_scratch(std::vector<Binding>& buffers, std::int64_t bytes);
/// The scratch memory that these buffers take.
std::int64_t scratch_end(const std::vector<Binding>& buffers);

}  // namespace sinter
