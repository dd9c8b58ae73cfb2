// Walking a range of one dimension in CPU vectors.
#pragma once

#include <functional>

#include "codegen/point.h"

namespace sinter::codegen {

/// Takes a vector's point, its first coordinate and the state so far, and returns the next state.
using VectorVisitor = std::function<Vals(Point& point, const Val& coordinate, const Vals& state)>;

/// Visits `from` moved to each of [begin, end) along `dim`, `lanes` at a time. The body is emitted twice: for whole
/// vectors, and with a mask for a ragged end.
Vals walk(const Point& from, Dim dim, const Val& begin, const Val& end, int lanes, const Vals& state,
          const VectorVisitor& visit);
/// The same without state.
void walk(const Point& from, Dim dim, const Val& begin, const Val& end, int lanes,
          const std::function<void(Point& point, const Val& coordinate)>& visit);

}  // namespace sinter::codegen
