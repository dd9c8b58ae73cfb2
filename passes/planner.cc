#include "passes/planner.h"

#include <cstddef>
#include <span>
#include <utility>

#include "fusers/registered/kernel_provider.h"
#include "fusers/segment.h"
#include "passes/calls.h"
#include "passes/layout/copies.h"
#include "passes/layout/relayout.h"
#include "passes/memory_planning.h"
#include "passes/packing.h"
#include "passes/retention.h"
#include "passes/rewrite.h"
#include "passes/rounding.h"
#include "passes/row_padding.h"
#include "passes/selection/selector.h"

namespace sinter {
namespace {

Step build_step(const Graph& graph, const Winner& winner, const Rulings& rulings) {
  const Bidder& bidder = *winner.bidder;
  Step step{.provider = bidder.name, .revision = bidder.revision};
  if (const auto ruling = rulings.variants.find(winner.segment.outputs.front()); ruling != rulings.variants.end()) {
    step.operation = build_operation(bidder, graph, winner.segment, ruling->second);
  }
  if (step.operation == nullptr) step.operation = build_operation(bidder, graph, winner.segment);
  bind_slots(step, graph, winner.segment);
  return step;
}

ExplainedSegment explain_step(const Graph& graph, const Winner& winner, const Step& step, const BidLog& log) {
  ExplainedSegment explained{
      .provider = step.provider,
      .summary = call_provider(step.provider, "summarize a step", [&] { return step.operation->summary(); }),
      .seconds = winner.seconds,
      .score = winner.score,
      .nodes = winner.segment.nodes,
      .inputs = winner.segment.inputs,
      .outputs = winner.segment.outputs,
      .losing_bids = log.rivals(winner.owned, step.provider),
      .refusals = log.refusals(winner.owned),
  };
  if (!step.keep_as.empty()) explained.summary += explained.summary.empty() ? "runs once" : "; runs once";
  for (const NodeId id : explained.nodes) {
    if (!is_view_or_fill(graph[id]) && !is_among(winner.owned, id)) explained.recomputed.push_back(id);
  }
  return explained;
}

}  // namespace

Planner::Planner(const ProviderRegistry& registry, const DeviceProperties& device)
    : kernels_(&registry.kernels()), costs_(device), unfused_(make_bidder(registry.find(kUnfusedProvider), device)) {
  for (const auto& provider : registry.providers()) bidders_.push_back(make_bidder(provider, device));
  bidders_.emplace_back();
}

std::span<const Bidder> Planner::bidders_for(PlanOptions options) {
  bidders_.back() = make_bidder(make_kernel_provider(*kernels_, options.optional_kernels), costs_.device());
  return std::span(bidders_).last(options.fuse ? bidders_.size() : 1);
}

Explanation Planner::explain(const Graph& graph, PlanOptions options) {
  Explanation explanation;
  plan(graph, options, &explanation);
  return explanation;
}

std::unique_ptr<Outline> Planner::outline(const Graph& original, PlanOptions options, const Rulings& rulings,
                                          Explanation* explanation) {
  verify(original);
  auto outline = std::make_unique<Outline>();
  auto& [graph, renaming, makers, copies, calls, selection, stored, log] = *outline;
  graph = original;
  const std::span<const Bidder> bidders = bidders_for(options);
  const auto seconds_of = [&](const Graph& settled) {
    double seconds = 0;
    for (const Winner& winner : select_segments(settled, costs_, bidders, {}, unfused_, nullptr).winners) {
      seconds += winner.seconds;
    }
    return seconds;
  };
  renaming = choose_calls(graph, Matcher(*kernels_, costs_.device(), options.optional_kernels), seconds_of,
                          rulings.calls, calls, explanation != nullptr ? &explanation->calls : nullptr);

  makers = renaming;
  const auto layouts = select_layouts(graph, costs_, bidders, explanation != nullptr ? &explanation->layouts : nullptr);
  if (!layouts.empty()) {
    Relayout relayout = apply_layouts(graph, layouts);
    apply_renaming(renaming, relayout.renaming);
    apply_renaming(makers, relayout.makers);
    copies = std::move(relayout.copies);
  }

  if (explanation != nullptr) log = std::make_unique<BidLog>(graph);
  selection =
      select_segments(graph, costs_, bidders, commission_copies(graph, copies), unfused_, log.get(), rulings.favours);
  for (const Winner& winner : selection.winners) {
    stored.insert(stored.end(), winner.segment.outputs.begin(), winner.segment.outputs.end());
  }
  mark_rounded(graph, stored);
  return outline;
}

Plan Planner::complete(const Graph& original, Outline& outline, const Rulings& rulings) {
  const Graph& graph = outline.graph;
  std::vector<Winner>& winners = outline.selection.winners;
  std::vector<Step> steps;
  steps.reserve(winners.size());
  for (const Winner& winner : winners) steps.push_back(build_step(graph, winner, rulings));
  const Retention retention = find_retention(original, outline.renaming, outline.makers, graph, outline.stored);
  mark_kept_steps(graph, outline.copies, winners, retention, steps);
  const std::set<NodeId> padded = pad_stored_rows(graph, winners, retention, rulings.variants, costs_.device(), steps);
  pack_steps(graph, costs_, winners, steps);
  return plan_memory(graph, winners, std::move(steps), retention, padded, costs_.device());
}

Plan Planner::plan(const Graph& original, PlanOptions options, Explanation* explanation, const Rulings& rulings) {
  const std::unique_ptr<Outline> chosen = outline(original, options, rulings, explanation);
  Plan plan = complete(original, *chosen, rulings);
  if (explanation != nullptr) {
    const std::vector<Winner>& winners = chosen->selection.winners;
    for (std::size_t i = 0; i < plan.steps.size(); ++i) {
      explanation->segments.push_back(explain_step(chosen->graph, winners[i], plan.steps[i], *chosen->log));
      if (plan.steps[i].keep_as.empty()) explanation->seconds += winners[i].seconds;
    }
    explanation->device = costs_.device().name;
    explanation->unfused_seconds = chosen->selection.unfused_seconds;
    explanation->arena_bytes = plan.arena_bytes;
    explanation->graph = std::move(chosen->graph);
  }
  return plan;
}

}  // namespace sinter
