// Grouping a sparse matrix's columns, or its rows, so that each entry can be read from the sum of a group.
#pragma once

#include <cstdint>
#include <vector>

#include "tensor/transforms/pattern.h"

namespace sinter {

struct Colouring {
  /// Whether the lines that have colours are rows, and not columns.
  bool by_rows = false;
  std::int64_t count = 0;
  /// For each line.
  std::vector<std::int64_t> colours;
  /// For each entry of the pattern, its place among the sums of the colours' lines, laid end to end.
  std::vector<std::int64_t> places;
};

/// No two lines of one colour have an entry in the same place. It is by rows if that takes fewer colours. A band takes
/// as many as it is wide.
Colouring colour_lines(const Pattern& pattern);

/// A colouring of the columns of a symmetric matrix, in which an entry may be read from its mirror image. So one full
/// row and column take one colour more, and not one for each column.
Colouring colour_symmetric(const Pattern& pattern);

}  // namespace sinter
