// The order in which segments run.
#pragma once

#include <vector>

#include "passes/selection/selector.h"

namespace sinter {

/// Sorts winners that form no cycle so that each follows those that it reads. Of those that are ready, the one that
/// ends first in the graph goes first, which keeps values alive about as long as the program did. But one that frees
/// far more memory than it takes, as a weight's gradient does, goes as early as it can, and a repetition as late.
std::vector<Winner> in_run_order(const Graph& graph, std::vector<Winner> winners);

}  // namespace sinter
