// The check that a plan fits a graph, wherever the plan has come from.
#pragma once

#include "runtime/plan.h"

namespace sinter {

/// Throws `kInternal`, naming the rule, unless every slot, index and offset in the plan is one that a run of `graph`
/// has, only dead inputs are overwritten, and every output is delivered in a buffer of its size.
void check_plan(const Plan& plan, const Graph& graph);

}  // namespace sinter
