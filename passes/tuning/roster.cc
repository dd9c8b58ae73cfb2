#include "passes/tuning/roster.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "fusers/segment.h"
#include "ir/archive.h"
#include "ir/graph/printer.h"

namespace sinter {
namespace {

// It leaves out slots, and which values are rounded: neither changes the time.
Bytes key_of(const Graph& graph, const Winner& winner) {
  const Segment& segment = winner.segment;
  const auto number = [&](NodeId id) {
    const std::optional<std::size_t> input = position_of(segment.inputs, id);
    return input ? *input : segment.inputs.size() + *position_of(segment.nodes, id);
  };
  ArchiveWriter write;
  write(winner.bidder->name, segment.inputs.size(), segment.nodes.size());
  for (const NodeId id : segment.inputs) write(graph[id].dtype, graph[id].shape);
  for (const NodeId id : segment.nodes) {
    const Node& node = graph[id];
    const bool has_slot = node.op == Op::kScalar || checks_indices(node.op);
    write(node.op, node.dtype, node.shape, node.strict, is_among(segment.outputs, id), node.operands.size());
    write(std::span(node.attributes.data(), node.attributes.size() - (has_slot ? 1 : 0)));
    for (const NodeId operand : node.operands) write(number(operand));
  }
  return write.take();
}

}  // namespace

Roster::Roster(std::unique_ptr<Outline> outline, const std::set<NodeId>& ignored)
    : outline_(std::move(outline)), bounds_(index_bounds(outline_->graph)) {
  std::set<NodeId> left_out = ignored;
  for (const CopyToKeep& copy : outline_->copies) left_out.insert(copy.node);
  std::map<Bytes, std::size_t> positions;
  for (const Winner& winner : outline_->selection.winners) {
    if (left_out.contains(winner.segment.outputs.front())) continue;
    const auto [entry, is_new] = positions.try_emplace(key_of(outline_->graph, winner), kinds_.size());
    if (is_new) kinds_.push_back({.key = entry->first});
    kinds_[entry->second].steps.push_back(&winner);
    ++counts_[entry->first];
  }
  std::ranges::sort(kinds_, {}, [](const StepKind& kind) {
    return std::pair(-kind.first().seconds * static_cast<double>(kind.steps.size()), kind.steps.front());
  });
}

int Roster::count(const Bytes& key) const {
  const auto found = counts_.find(key);
  return found == counts_.end() ? 0 : found->second;
}

std::optional<Trial> Roster::trial(const StepKind& kind, int variant) const {
  const Winner& winner = kind.first();
  const Bidder& bidder = *winner.bidder;
  Step step{.provider = bidder.name, .operation = build_operation(bidder, outline_->graph, winner.segment, variant)};
  if (step.operation == nullptr) return std::nullopt;
  return call_provider(bidder.name, "describe a step", [&] {
    const std::string summary = step.operation->summary();
    Trial trial = step_trial(outline_->graph, bounds_, winner.segment, std::move(step));
    trial.name = absl::StrCat("variant ", variant, summary.empty() ? "" : ", ", summary);
    return trial;
  });
}

ExplainedContest Roster::describe(const StepKind& kind) const {
  const Graph& graph = outline_->graph;
  const Winner& winner = kind.first();
  const auto cost_of = [&](NodeId id) { return std::pair(graph[id].op_class(), info(graph[id].op).cost); };
  const Node& core = graph[std::ranges::max(winner.owned, {}, cost_of)];
  return {.subject = absl::StrCat(winner.bidder->name, " to ", type_text(graph[winner.segment.outputs.back()])),
          .location = core.location,
          .steps = static_cast<int>(kind.steps.size())};
}

}  // namespace sinter
