// Turns a segment into a scalar program for its exact shapes.
#pragma once

#include <cstdint>
#include <functional>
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

/// Whether a sum's operand is a product that goes into it unrounded. That follows from the graph, so every kernel that
/// computes the sum contracts the same product.
bool can_contract(const Graph& graph, const Segment& segment, const Node& sum, int side);

/// Throws `kUnsupported` if the segment's ops do not fit on one grid.
ScalarProgram lower(const Graph& graph, const Segment& segment);

/// Gives the element of one of a segment's nodes or inputs at a row-major position.
using ElementReader = std::function<ExprId(NodeId node, ExprId position)>;
/// For a program whose grid and stores the caller makes. It starts the program's buffers with the segment's inputs,
/// outputs and checks, in that order. `core_element` supplies the elements of reductions, matmuls and ops along an
/// axis. The other arguments must outlive the reader.
ElementReader read_elements(const Graph& graph, const Segment& segment, ScalarProgram& program,
                            ElementReader core_element);

}  // namespace sinter
