// Choosing, for each call of a named op, between its decomposition and a registered kernel.
#pragma once

#include <vector>

#include "absl/functional/function_ref.h"
#include "fusers/registered/matching.h"
#include "passes/rewrite.h"
#include "sinter/explanation.h"

namespace sinter {

/// Redirects the users of each `kEither` to its call if `takes_kernel` says so of it, and else to its decomposition,
/// and removes what is then unused.
Renaming settle_calls(Graph& graph, absl::FunctionRef<bool(NodeId)> takes_kernel);

/// Does that and then optimizes the graph. A kernel is taken unless the whole graph is then slower by `seconds_of`. So
/// a kernel must also make up for the fusion with its neighbours that it prevents. Calls that are alike go the same
/// way. `log` may be null.
Renaming choose_calls(Graph& graph, const Matcher& matcher, absl::FunctionRef<double(const Graph&)> seconds_of,
                      std::vector<ExplainedCall>* log);

}  // namespace sinter
