#include "passes/packing.h"

#include <algorithm>
#include <cstddef>
#include <limits>
#include <map>
#include <span>
#include <stdexcept>
#include <utility>

#include "fusers/segment.h"

namespace sinter {
namespace {

// Planning a step's memory takes time that grows with the square of its buffers.
constexpr std::size_t kMostMembers = 128;
// A launch that moves this much takes about as long as the host needs for the next, so more would gain little.
constexpr std::int64_t kMostHeldBytes = std::int64_t{8} << 20;
constexpr std::size_t kNever = std::numeric_limits<std::size_t>::max();

// The winners of each height: the most steps that run one after another once a winner has. Those of one height are
// independent. Counting from the end gives one height to the updates that follow each layer of a deep graph.
std::vector<std::vector<std::size_t>> by_height(const Graph& graph, std::span<const Winner> winners) {
  std::vector<std::vector<std::size_t>> levels;
  std::vector<std::size_t> above_readers(graph.size());
  for (std::size_t i = winners.size(); i-- > 0;) {
    std::size_t height = 0;
    for (const NodeId id : winners[i].segment.outputs) height = std::max(height, above_readers[id]);
    for (const NodeId id : winners[i].segment.inputs) above_readers[id] = std::max(above_readers[id], height + 1);
    if (height == levels.size()) levels.emplace_back();
    levels[height].push_back(i);
  }
  for (std::vector<std::size_t>& level : levels) std::ranges::reverse(level);
  return levels;
}

// The memory that a step keeps from others for as long as it is put off.
std::int64_t held_bytes(const Graph& graph, const Segment& segment, const Step& step) {
  std::int64_t bytes =
      call_provider(step.provider, "size its scratch memory", [&] { return step.operation->scratch_bytes(); });
  for (const NodeId id : segment.inputs) bytes += graph[id].op != Op::kInput || graph[id].dead ? graph[id].bytes() : 0;
  return bytes;
}

struct Pack {
  /// Positions among the winners, ascending. The pack runs in the place of the last.
  std::vector<std::size_t> members;
  /// The position of the first step that reads an output of theirs.
  std::size_t deadline = kNever;
  std::int64_t bytes = 0;
};

// Members are only ever put off, and never past a reader. No other step moves, so a pack costs no memory but its own.
// Readers are packed first, which may leave more room to those whom they read.
class PackFinder {
 public:
  PackFinder(const Graph& graph, std::span<const Winner> winners, std::span<const Step> steps)
      : graph_(graph), winners_(winners), steps_(steps), first_read_(graph.size(), kNever) {}

  std::vector<Pack> run() && {
    for (const std::vector<std::size_t>& level : by_height(graph_, winners_)) {
      const std::size_t first = packs_.size();
      filling_.clear();
      for (const std::size_t i : level) add(i, level.size() > 1 ? key_of(i) : Bytes());
      for (const Pack& pack : std::span(packs_).subspan(first)) note_reads(pack);
    }
    std::erase_if(packs_, [](const Pack& pack) { return pack.members.size() < 2; });
    return std::move(packs_);
  }

 private:
  [[nodiscard]] Bytes key_of(std::size_t i) const {
    if (!steps_[i].keep_as.empty()) return {};
    const Bidder& bidder = *winners_[i].bidder;
    return call_provider(bidder.name, "say what it can pack",
                         [&] { return bidder.fuser->packing_key(*steps_[i].operation); });
  }

  void add(std::size_t i, Bytes key) {
    const Segment& segment = winners_[i].segment;
    const std::int64_t bytes = key.empty() ? 0 : held_bytes(graph_, segment, steps_[i]);
    std::size_t chosen = packs_.size();
    if (!key.empty() && bytes <= kMostHeldBytes) {
      std::size_t& open = filling_.try_emplace({winners_[i].bidder, std::move(key)}, chosen).first->second;
      const bool has_room = open != chosen && packs_[open].members.size() < kMostMembers && i < packs_[open].deadline &&
                            packs_[open].bytes + bytes <= kMostHeldBytes;
      chosen = open = has_room ? open : chosen;
    }
    Pack& pack = chosen == packs_.size() ? packs_.emplace_back() : packs_[chosen];
    pack.members.push_back(i);
    pack.bytes += bytes;
    for (const NodeId id : segment.outputs) pack.deadline = std::min(pack.deadline, first_read_[id]);
  }

  void note_reads(const Pack& pack) {
    for (const std::size_t i : pack.members) {
      for (const NodeId id : winners_[i].segment.inputs)
        first_read_[id] = std::min(first_read_[id], pack.members.back());
    }
  }

  const Graph& graph_;
  std::span<const Winner> winners_;
  std::span<const Step> steps_;
  std::vector<std::size_t> first_read_;  // By node.
  std::vector<Pack> packs_;
  std::map<std::pair<const Bidder*, Bytes>, std::size_t> filling_;  // The newest pack of each kind.
};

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
  for (const Pack& pack : PackFinder(graph, winners, steps).run()) {
    const std::vector<std::size_t>& members = pack.members;
    Winner whole = merge(winners, members, costs);
    std::vector<PackMember> parts;
    parts.reserve(members.size());
    for (const std::size_t i : members) parts.push_back({&winners[i].segment, steps[i].operation.get()});
    Step step = steps[members.back()];
    step.operation = call_provider(step.provider, "pack its steps", [&] {
      std::unique_ptr<Operation> operation = whole.bidder->fuser->pack(whole.segment, parts);
      if (!operation) throw std::invalid_argument("it returned null");
      return operation;
    });
    bind_slots(step, graph, whole.segment);
    for (const std::size_t i : members) {
      winners[i].bidder = nullptr;
      steps[i].operation = nullptr;
    }
    winners[members.back()] = std::move(whole);
    steps[members.back()] = std::move(step);
  }
  std::erase_if(winners, [](const Winner& winner) { return winner.bidder == nullptr; });
  std::erase_if(steps, [](const Step& step) { return step.operation == nullptr; });
}

}  // namespace sinter
