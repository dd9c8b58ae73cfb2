// The kinds of contest: among the builds of one step, between two sets of steps, and between two whole plans.
#pragma once

#include <string>

#include "passes/tuning/referee.h"
#include "passes/tuning/roster.h"

namespace sinter {

/// The key of the verdict whose choice is a kind's fastest variant.
Bytes variants_key(const StepKind& kind);
/// That verdict, or null if there is no time to reach one.
const Verdict* choose_variant(Referee& referee, const Roster& roster, const StepKind& kind);
/// The variant that is known to be fastest, else 0.
int known_variant(Referee& referee, const StepKind& kind);

/// One side of a duel.
struct Side {
  const Roster& roster;
  std::string name;
};

/// Times the steps that only `holder` has against those that only `challenger` has, unless the cost model expects those
/// to take over `farthest` times as long. The choice is 1 if the challenger wins. Times are divided by `shares`.
Verdict duel(Referee& referee, const Side& holder, const Side& challenger, int shares, double farthest);

/// Times two plans of `graph`. The choice is 1 if `untuned` is the faster.
Verdict compare_plans(Referee& referee, const Graph& graph, Plan untuned, Plan tuned);

}  // namespace sinter
