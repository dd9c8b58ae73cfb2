// Segments whose values are all the same count of small rows. One thread does a row, with every element written out,
// so that slices, concats, reductions and little matmuls within it cost no memory and no index arithmetic.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "fusers/kernels/lowering/scalar_program.h"

namespace sinter {

/// In elements. A thread holds several rows of this width in its registers.
inline constexpr std::int64_t kWidestSmallRow = 64;

class SmallRows {
 public:
  SmallRows(const Graph& graph, std::int64_t count) : graph_(graph), count_(count) {}

  [[nodiscard]] std::int64_t count() const { return count_; }
  [[nodiscard]] std::int64_t width(const Node& node) const { return node.elements() / count_; }
  /// Whether the node has such rows, and a thread can write one out.
  [[nodiscard]] bool can_compute(const Node& node) const;

  // These are for a node that it can.

  /// Whether each of its rows reads only that row of the operand.
  [[nodiscard]] bool reads_own_row(const Node& node, std::size_t operand) const;
  /// How many ops, one after another, make an element.
  [[nodiscard]] std::int64_t terms(const Node& node) const;
  /// Those of a row, in the op table's costs.
  [[nodiscard]] std::int64_t instructions(const Node& node) const;

 private:
  [[nodiscard]] bool has_rows(const Node& node) const;
  [[nodiscard]] bool keeps_rows_apart(const Shape& shape, int axis) const;
  [[nodiscard]] bool views_own_row(const Node& view) const;

  const Graph& graph_;
  std::int64_t count_;
};

/// For a reduction, a concat or a matmul: the fewest small rows that it works within, if they are many. For a view of
/// one element of each row, those rows.
std::optional<std::int64_t> small_row_count(const Graph& graph, const Node& node);

/// A loop over the rows of a segment that `bid_small_rows` has offered.
ScalarProgram lower_small_rows(const Graph& graph, const Segment& segment, const DeviceProperties& device);

/// As `generate_variant`, for such a segment.
std::unique_ptr<Operation> generate_small_rows(const Graph& graph, const Segment& segment,
                                               const DeviceProperties& device, int variant);

}  // namespace sinter
