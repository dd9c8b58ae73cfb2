#include "passes/packing.h"

#include <algorithm>
#include <cstddef>
#include <map>
#include <span>
#include <stdexcept>
#include <tuple>
#include <utility>

#include "fusers/segment.h"
#include "passes/selection/run_order.h"

namespace sinter {
namespace {

// Planning a step's memory takes time that grows with the square of its buffers.
constexpr std::size_t kMostMembers = 128;

// For each winner, the most steps that run one after another once it has. Winners of one height are independent, and
// since every edge leads to a lower one, merging them makes no cycle. Counting from the end, and not from the start,
// gives one height to the updates that follow each layer of a deep graph.
std::vector<int> heights_of(const Graph& graph, std::span<const Winner> winners) {
  std::vector<int> heights(winners.size());
  std::vector<int> above_readers(graph.size());
  for (std::size_t i = winners.size(); i-- > 0;) {
    for (const NodeId id : winners[i].segment.outputs) heights[i] = std::max(heights[i], above_readers[id]);
    for (const NodeId id : winners[i].segment.inputs) above_readers[id] = std::max(above_readers[id], heights[i] + 1);
  }
  return heights;
}

// The positions of the members of each pack.
std::vector<std::vector<std::size_t>> find_packs(const Graph& graph, std::span<const Winner> winners,
                                                 std::span<const Step> steps) {
  const std::vector<int> heights = heights_of(graph, winners);
  std::vector<int> peers(winners.size());
  for (const int height : heights) ++peers[height];

  std::vector<std::vector<std::size_t>> packs;
  std::map<std::tuple<int, const Bidder*, Bytes>, std::size_t> filling;
  for (std::size_t i = 0; i < winners.size(); ++i) {
    if (peers[heights[i]] < 2 || !steps[i].keep_as.empty()) continue;
    const Bidder* bidder = winners[i].bidder;
    Bytes key = call_provider(bidder->name, "say what it can pack",
                              [&] { return bidder->fuser->packing_key(*steps[i].operation); });
    if (key.empty()) continue;
    std::size_t& pack = filling.try_emplace({heights[i], bidder, std::move(key)}, packs.size()).first->second;
    if (pack < packs.size() && packs[pack].size() == kMostMembers) pack = packs.size();
    if (pack == packs.size()) packs.emplace_back();
    packs[pack].push_back(i);
  }
  std::erase_if(packs, [](const std::vector<std::size_t>& members) { return members.size() < 2; });
  return packs;
}

Winner merge(std::span<const Winner> winners, std::span<const std::size_t> members, const CostModel& costs) {
  const double saved = costs.device().launch_seconds * static_cast<double>(members.size() - 1);
  Winner whole{.bidder = winners[members.front()].bidder, .seconds = -saved, .score = saved};
  const auto gather = [&](std::vector<NodeId>& all, const auto& list_of) {
    for (const std::size_t i : members) all.insert(all.end(), list_of(winners[i]).begin(), list_of(winners[i]).end());
    sort_and_deduplicate(all);
  };
  for (const auto list : {&Segment::nodes, &Segment::inputs, &Segment::outputs, &Segment::scalars, &Segment::checks}) {
    gather(whole.segment.*list, [&](const Winner& winner) -> const auto& { return winner.segment.*list; });
  }
  gather(whole.owned, [](const Winner& winner) -> const auto& { return winner.owned; });
  for (const std::size_t i : members) {
    whole.seconds += winners[i].seconds;
    whole.score += winners[i].score;
  }
  whole.seconds = std::max(whole.seconds, 0.0);  // An offer may state a time that is less than a launch.
  return whole;
}

}  // namespace

void bind_slots(Step& step, const Graph& graph, const Segment& segment) {
  step.scalars.clear();
  step.checks.clear();
  for (const NodeId id : segment.scalars) step.scalars.push_back(graph[id].slot());
  for (const NodeId id : segment.checks) step.checks.push_back(graph[id].slot());
}

void pack_steps(const Graph& graph, const CostModel& costs, std::vector<Winner>& winners, std::vector<Step>& steps) {
  const std::vector<std::vector<std::size_t>> packs = find_packs(graph, winners, steps);
  if (packs.empty()) return;
  for (const std::vector<std::size_t>& members : packs) {
    Winner whole = merge(winners, members, costs);
    std::vector<PackMember> parts;
    parts.reserve(members.size());
    for (const std::size_t i : members) parts.push_back({&winners[i].segment, steps[i].operation.get()});
    Step& step = steps[members.front()];
    step.operation = call_provider(step.provider, "pack its steps", [&] {
      std::unique_ptr<Operation> operation = whole.bidder->fuser->pack(whole.segment, parts);
      if (!operation) throw std::invalid_argument("it returned null");
      return operation;
    });
    bind_slots(step, graph, whole.segment);
    for (const std::size_t i : members) winners[i].bidder = nullptr;
    winners[members.front()] = std::move(whole);
  }

  std::vector<std::size_t> step_of(graph.size());  // By a winner's last output.
  for (std::size_t i = 0; i < winners.size(); ++i) {
    if (winners[i].bidder != nullptr) step_of[winners[i].segment.outputs.back()] = i;
  }
  std::erase_if(winners, [](const Winner& winner) { return winner.bidder == nullptr; });
  winners = in_run_order(graph, std::move(winners));
  std::vector<Step> ordered;
  ordered.reserve(winners.size());
  for (const Winner& winner : winners) ordered.push_back(std::move(steps[step_of[winner.segment.outputs.back()]]));
  steps = std::move(ordered);
}

}  // namespace sinter
