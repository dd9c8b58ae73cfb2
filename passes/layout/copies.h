// The steps for the copies that the layout round asks to keep, and which of them need run only once.
#pragma once

#include <span>
#include <vector>

#include "passes/layout/relayout.h"
#include "passes/retention.h"
#include "passes/selection/selector.h"
#include "runtime/plan.h"

namespace sinter {

/// A segment for each copy, in their order, with the views, concats and elementwise ops that lead to it.
std::vector<Commission> commission_copies(const Graph& graph, std::span<const CopyToKeep> copies);

/// Sets `Step::keep_as` for each copy that is not delivered, and depends on inputs and constants alone.
/// `steps` run the segments of `winners`.
void mark_kept_steps(const Graph& graph, std::span<const CopyToKeep> copies, std::span<const Winner> winners,
                     const Retention& retention, std::span<Step> steps);

}  // namespace sinter
