// How far a backend's results may lie from the interpreter's.
//
// Tests do not choose tolerances. Each op is allowed what docs/numerics.md promises of it, and that doubt is carried
// through the graph element by element. So integers, data movement and single IEEE operations must be exact, a
// cancellation is judged by the size of its terms, and a comparison may go either way only where its operands are too
// close to call.
#pragma once

#include <span>
#include <vector>

#include "sinter/graph.h"
#include "sinter/operation.h"

namespace sinter::conformance {

/// For each element, the distance allowed. 0 means the same value, down to the sign of a zero; infinity means any.
using Tolerances = std::vector<double>;

/// The tolerances of each node as it is stored, given the interpreter's `values` of each node.
std::vector<Tolerances> derive_tolerances(const Graph& graph, std::span<const Bytes> values, bool may_flush_subnormals);

/// Whether `actual` is acceptable. NaN matches any NaN.
bool is_within(long double actual, long double expected, double tolerance);

}  // namespace sinter::conformance
