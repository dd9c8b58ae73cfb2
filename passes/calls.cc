#include "passes/calls.h"

#include <algorithm>
#include <map>

#include "ir/named_call.h"
#include "passes/selection/appraiser.h"

namespace sinter {
namespace {

// Each kind costs one selection over the whole graph. With more, the calls of one op that have a kernel go together.
constexpr std::size_t kMostKinds = 16;

/// Calls of one op, with the same attributes and types.
struct Kind {
  /// Their `kEither` nodes.
  std::vector<NodeId> choices;
  ExplainedCall verdict;
  /// That of the first.
  Bytes signature;
};

Bytes signature_of(const Graph& graph, const Node& call) {
  ArchiveWriter write;
  write(std::span(call.attributes.data(), call.attributes.size()).subspan(1));
  for (const NodeId operand : call.operands) write(graph[operand].dtype, graph[operand].shape);
  return write.take();
}

// In the order of their first calls, so an op inside another's decomposition is settled before it.
std::vector<Kind> find_kinds(const Graph& graph, const Matcher& matcher) {
  std::vector<Kind> kinds;
  std::map<Bytes, std::size_t> positions;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].op != Op::kEither) continue;
    const NodeId call = graph[id].operands[1];
    const auto [position, is_new] = positions.try_emplace(signature_of(graph, graph[call]), kinds.size());
    if (is_new) {
      auto [best, objections, others] = matcher.match(graph, call);
      kinds.push_back({.verdict = {.op = named_call(graph[call]).op,
                                   .location = graph[call].location,
                                   .kernel = best.kernel != nullptr ? best.kernel->name : "",
                                   .objections = std::move(objections)},
                       .signature = position->first});
    }
    Kind& kind = kinds[position->second];
    const auto first_output = [&] { return output_number(graph.operand(graph[kind.choices.front()], 1)); };
    if (is_new || output_number(graph[call]) == first_output()) ++kind.verdict.calls;
    kind.choices.push_back(id);
  }
  return kinds;
}

std::vector<Kind> merge_by_op(std::vector<Kind> kinds) {
  std::vector<Kind> merged;
  for (Kind& kind : kinds) {
    const auto same = std::ranges::find_if(merged, [&](const Kind& other) {
      return other.verdict.op == kind.verdict.op && other.verdict.kernel.empty() == kind.verdict.kernel.empty();
    });
    if (same == merged.end()) {
      merged.push_back(std::move(kind));
      continue;
    }
    same->choices.insert(same->choices.end(), kind.choices.begin(), kind.choices.end());
    same->verdict.calls += kind.verdict.calls;
  }
  return merged;
}

}  // namespace

Renaming settle_calls(Graph& graph, absl::FunctionRef<bool(NodeId)> takes_kernel) {
  Renaming renaming(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    Node& node = graph[id];
    apply_renaming(node.operands, renaming);
    renaming[id] = node.op == Op::kEither ? node.operands[takes_kernel(id) ? 1 : 0] : id;
    graph[renaming[id]].held |= node.held;
    graph[renaming[id]].rounded |= node.rounded;
  }
  apply_renaming(graph.outputs, renaming);
  apply_renaming(renaming, remove_unused(graph));
  return renaming;
}

Renaming choose_calls(Graph& graph, const Matcher& matcher, absl::FunctionRef<double(const Graph&)> seconds_of,
                      const std::map<Bytes, bool>& ruled, std::vector<CallChoice>& choices,
                      std::vector<ExplainedCall>* log) {
  std::vector<Kind> kinds = find_kinds(graph, matcher);
  if (kinds.empty()) return optimize(graph);
  if (kinds.size() > kMostKinds) kinds = merge_by_op(std::move(kinds));

  std::vector<bool> takes_kernel(graph.size());
  const auto settle = [&](Graph& whole) {
    Renaming renaming = settle_calls(whole, [&](NodeId id) { return takes_kernel[id]; });
    apply_renaming(renaming, optimize(whole));
    return renaming;
  };
  const auto estimate = [&] {
    Graph settled = graph;
    settle(settled);
    return seconds_of(settled);
  };
  std::optional<double> seconds;
  for (auto& [eithers, verdict, signature] : kinds) {
    if (verdict.kernel.empty()) continue;
    if (!seconds) seconds = estimate();
    for (const NodeId id : eithers) takes_kernel[id] = true;
    const double with_kernel = estimate();
    verdict.score = time_saved(*seconds, with_kernel);
    if (verdict.score >= 0) seconds = with_kernel;
    for (const NodeId id : eithers) takes_kernel[id] = verdict.score >= 0;
  }
  // Rulings come last, so that they change no estimate for other calls.
  for (auto& [eithers, verdict, signature] : kinds) {
    if (verdict.kernel.empty()) continue;
    const auto ruling = ruled.find(signature);
    verdict.overruled = ruling != ruled.end() && ruling->second != (verdict.score >= 0);
    const bool takes = (verdict.score >= 0) != verdict.overruled;
    for (const NodeId id : eithers) takes_kernel[id] = takes;
    choices.push_back({signature, takes, verdict.op, verdict.location, verdict.calls});
  }
  for (Kind& kind : kinds) {
    const bool has_kernels = !kind.verdict.kernel.empty() || !kind.verdict.objections.empty();
    if (log != nullptr && has_kernels) log->push_back(std::move(kind.verdict));
  }
  return settle(graph);
}

}  // namespace sinter
