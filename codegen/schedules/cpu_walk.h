// Walking a range of one dimension in CPU vectors.
#pragma once

#include <functional>
#include <vector>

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

/// Gives each of `states` a vector in turn, so that their chains of operations overlap. They divide the range evenly.
std::vector<Vals> walk_interleaved(const Point& from, Dim dim, const Val& begin, const Val& end, int lanes,
                                   std::vector<Vals> states, const VectorVisitor& visit);

}  // namespace sinter::codegen
