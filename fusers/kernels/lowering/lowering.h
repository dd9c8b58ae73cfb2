// Turns a segment into a scalar program for its exact shapes.
#pragma once

#include <functional>

#include "fusers/kernels/lowering/scalar_program.h"
#include "sinter/provider.h"

namespace sinter {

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
