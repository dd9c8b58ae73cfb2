// The searches of a merge sort.
#pragma once

#include "codegen/point.h"

namespace sinter::codegen {

/// Evaluates an `ExprKind::kMergeRank`, given its operands with all their lanes.
Val merge_rank(const Frame& frame, const Expr& expr, const Vals& operands, const Val& active);

}  // namespace sinter::codegen
