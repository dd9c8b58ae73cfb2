// Planning by the clock: the cost model's choices are challenged, the costliest first, for as long as the budget lasts.
#pragma once

#include "passes/planner.h"
#include "passes/tuning/referee.h"

namespace sinter {

/// As `Planner::plan`. With no stopwatch and the verdicts of a tuned plan, it makes that plan again.
Plan tune(Planner& planner, const Graph& graph, PlanOptions options, const TuningMeans& means,
          Explanation* explanation = nullptr);

}  // namespace sinter
