#include "passes/selection/run_order.h"

#include <algorithm>
#include <cstddef>
#include <functional>
#include <iterator>
#include <queue>
#include <utility>

namespace sinter {
namespace {

// A winner is urgent if its share of what it reads is this many times what it writes.
constexpr std::int64_t kUrgentRatio = 2;

class Ordering {
 public:
  Ordering(const Graph& graph, const std::vector<Winner>& winners)
      : graph_(graph), winners_(winners), producer_(graph.size()), reader_count_(graph.size()) {
    for (std::size_t i = 0; i < winners.size(); ++i) {
      for (const NodeId output : winners[i].segment.outputs) producer_[output] = i;
      for (const NodeId input : winners[i].segment.inputs) ++reader_count_[input];
    }
    for (const NodeId output : graph.outputs) reader_count_[output] = 0;
  }

  [[nodiscard]] std::vector<std::size_t> by_priority() const {
    std::vector<std::vector<std::size_t>> readers(winners_.size());
    std::vector<std::size_t> missing_inputs(winners_.size());
    using Rank = std::pair<bool, NodeId>;  // Whether it can wait, and its last output.
    std::priority_queue<Rank, std::vector<Rank>, std::greater<>> ready;
    const auto admit = [&](std::size_t i) { ready.emplace(!is_urgent(segment(i)), segment(i).outputs.back()); };
    for (std::size_t i = 0; i < winners_.size(); ++i) {
      for (const NodeId input : segment(i).inputs) {
        if (graph_[input].op == Op::kInput) continue;
        readers[producer_[input]].push_back(i);
        ++missing_inputs[i];
      }
      if (missing_inputs[i] == 0) admit(i);
    }

    std::vector<std::size_t> order;
    order.reserve(winners_.size());
    while (!ready.empty()) {
      order.push_back(producer_[ready.top().second]);
      ready.pop();
      for (const std::size_t reader : readers[order.back()]) {
        if (--missing_inputs[reader] == 0) admit(reader);
      }
    }
    if (order.size() != winners_.size()) throw Error(ErrorCode::kInternal, "the selected segments form a cycle");
    return order;
  }

  /// Moves each repetition to just before the first winner that needs it.
  [[nodiscard]] std::vector<std::size_t> with_late_repetitions(std::vector<std::size_t> order) const {
    const auto is_first_time = [&](std::size_t i) {
      return std::ranges::any_of(segment(i).outputs, [&](NodeId id) { return graph_[id].repetition == 0; });
    };
    std::vector<std::size_t> roots;
    std::ranges::copy_if(order, std::back_inserter(roots), is_first_time);
    if (roots.size() == order.size()) return order;
    roots.insert(roots.end(), order.begin(), order.end());
    std::vector<std::size_t> placed;
    std::vector<bool> is_reached(winners_.size());
    std::vector<std::pair<std::size_t, std::size_t>> stack;  // A winner, and the next of its inputs.
    const auto reach = [&](std::size_t i) {
      if (!is_reached[i]) stack.emplace_back(i, 0);
      is_reached[i] = true;
    };
    for (const std::size_t root : roots) {
      for (reach(root); !stack.empty();) {
        auto& [i, next] = stack.back();
        if (next == segment(i).inputs.size()) {
          placed.push_back(i);
          stack.pop_back();
        } else if (const NodeId input = segment(i).inputs[next++]; graph_[input].op != Op::kInput) {
          reach(producer_[input]);
        }
      }
    }
    return placed;
  }

 private:
  [[nodiscard]] const Segment& segment(std::size_t i) const { return winners_[i].segment; }

  [[nodiscard]] bool is_urgent(const Segment& segment) const {
    std::int64_t balance = 0;
    for (const NodeId id : segment.outputs) balance -= graph_[id].bytes();
    for (const NodeId id : segment.inputs) {
      if (graph_[id].op != Op::kInput && reader_count_[id] > 0)
        balance += graph_[id].bytes() / reader_count_[id] / kUrgentRatio;
    }
    return balance > 0;
  }

  const Graph& graph_;
  const std::vector<Winner>& winners_;
  std::vector<std::size_t> producer_;
  /// 0 for a value that outlives the run.
  std::vector<int> reader_count_;
};

}  // namespace

std::vector<Winner> in_run_order(const Graph& graph, std::vector<Winner> winners) {
  const Ordering ordering(graph, winners);
  std::vector<Winner> ordered;
  ordered.reserve(winners.size());
  for (const std::size_t i : ordering.with_late_repetitions(ordering.by_priority()))
    ordered.push_back(std::move(winners[i]));
  return ordered;
}

}  // namespace sinter
