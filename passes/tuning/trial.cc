#include "passes/tuning/trial.h"

#include <algorithm>
#include <utility>

#include "ir/interpreter/element.h"

namespace sinter {
namespace {

TrialInput input_like(const Node& node, std::int64_t bound) { return {node.dtype, node.elements(), bound}; }

std::uint64_t scalar_like(const Node& node, std::int64_t bound) { return encode_element(bound == 0, node.dtype); }

// The bound that `user` puts on one of its operands, given its own.
std::int64_t bound_from(const Graph& graph, const Node& user, std::size_t operand, std::int64_t own) {
  if (user.op == Op::kCall) return 1;
  return checks_indices(user.op) && operand == 1 ? graph.operand(user).shape[user.axis()] : own;
}

}  // namespace

std::vector<std::int64_t> index_bounds(const Graph& graph) {
  std::vector<std::int64_t> bounds(graph.size());
  for (NodeId id = graph.size(); id-- > 0;) {
    const Node& user = graph[id];
    for (std::size_t i = 0; i < user.operands.size(); ++i) {
      const std::int64_t wanted = bound_from(graph, user, i, bounds[id]);
      if (wanted == 0 || !is_integer(graph[user.operands[i]].dtype)) continue;
      std::int64_t& bound = bounds[user.operands[i]];
      bound = bound == 0 ? wanted : std::min(bound, wanted);
    }
  }
  return bounds;
}

Trial step_trial(const Graph& graph, std::span<const std::int64_t> bounds, const Segment& segment, Step step) {
  Trial trial{.checks = segment.checks.size()};
  for (const NodeId id : segment.inputs) {
    step.inputs.push_back({Place::Kind::kInput, std::ssize(trial.inputs)});
    trial.inputs.push_back(input_like(graph[id], bounds[id]));
  }
  for (const NodeId id : segment.outputs) {
    step.outputs.push_back({Place::Kind::kResult, std::ssize(trial.plan.results)});
    trial.plan.results.push_back({.bytes = graph[id].bytes()});
  }
  for (const NodeId id : segment.scalars) {
    step.scalars.push_back(trial.scalars.size());
    trial.scalars.push_back(scalar_like(graph[id], bounds[id]));
  }
  while (step.checks.size() < trial.checks) step.checks.push_back(step.checks.size());
  trial.plan.arena_bytes = step.operation->scratch_bytes();
  trial.plan.steps.push_back(std::move(step));
  return trial;
}

Trial plan_trial(const Graph& graph, Plan plan) {
  const std::vector<std::int64_t> bounds = index_bounds(graph);
  Trial trial{.plan = std::move(plan)};
  const auto in_slot = [](auto& list, const Node& node) -> auto& {
    list.resize(std::max<std::size_t>(list.size(), node.slot() + 1));
    return list[node.slot()];
  };
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (node.op == Op::kScalar) in_slot(trial.scalars, node) = scalar_like(node, bounds[id]);
    if (checks_indices(node.op)) trial.checks = std::max<std::size_t>(trial.checks, node.slot() + 1);
    if (node.op != Op::kInput) continue;
    TrialInput& input = in_slot(trial.inputs, node);
    if (input.bound == 0 || (bounds[id] != 0 && bounds[id] < input.bound)) input = input_like(node, bounds[id]);
  }
  return trial;
}

}  // namespace sinter
