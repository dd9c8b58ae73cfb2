#include "passes/tuning/tuner.h"

#include <algorithm>
#include <limits>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "fusers/segment.h"
#include "passes/tuning/contests.h"
#include "runtime/counters.h"

namespace sinter {
namespace {

// A bid is close if the cost model, which can be wrong by about this factor, expects it to take no longer.
constexpr double kCloseRatio = 3;
// The rest of the budget is kept for timing the whole plan.
constexpr double kShareOfSteps = 0.85;
// Timing a whole plan takes a second set of its inputs.
constexpr std::int64_t kMostDoubledBytes = std::int64_t{1} << 30;

class Tuner {
 public:
  Tuner(Planner& planner, const Graph& graph, PlanOptions options, const TuningMeans& means)
      : planner_(planner), graph_(graph), options_(options), means_(means), referee_(means) {}

  Plan run(Explanation* explanation) {
    const Plan untuned = planner_.plan(graph_, options_);
    const bool checks_whole = untuned.steps.size() > 1 && can_time_whole();
    if (checks_whole) referee_.allow(kShareOfSteps);
    Roster untuned_steps = roster_for({});
    challenge_calls(untuned_steps);
    find_packed_steps();
    if (rulings_.empty()) untuned_steps = roster_for({});
    challenge_steps();
    referee_.allow(1);

    const Roster tuned_steps = roster_for(rulings_);
    for (const StepKind& kind : tuned_steps.kinds()) adopt_variant(tuned_steps, kind);
    double untuned_seconds = seconds_of(untuned_steps, /*as_tuned=*/false);
    double tuned_seconds = seconds_of(tuned_steps, /*as_tuned=*/true);
    Plan plan = rulings_.empty() ? untuned : plan_as_ruled(untuned);
    if (const Verdict* whole = checks_whole && !rulings_.empty() ? check_whole() : nullptr) {
      untuned_seconds = whole->candidates.front().seconds;
      tuned_seconds = whole->candidates[whole->winner].seconds;
      if (whole->choice != 0) {
        rulings_ = {};
        plan = untuned;
      }
    }
    if (explanation != nullptr) {
      plan = planner_.plan(graph_, options_, explanation, rulings_);
      explanation->contests = std::move(contests_);
      explanation->untuned_seconds = untuned_seconds;
      explanation->tuned_seconds = tuned_seconds;
    }
    referee_.finish(plan);
    if (means_.stopwatch != nullptr) {
      ++counters.plans_tuned;
      counters.untuned_seconds += untuned_seconds;
      counters.tuned_seconds += tuned_seconds;
    }
    return plan;
  }

 private:
  Roster roster_for(const Rulings& rulings) { return Roster(planner_.outline(graph_, options_, rulings), packed_); }

  // A named op that has no decomposition may do anything with made-up data, so it runs only where it has a rival.
  [[nodiscard]] bool can_time_whole() const {
    std::int64_t bytes = 0;
    for (const Node& node : graph_.nodes) bytes += node.op == Op::kInput ? node.bytes() : 0;
    const auto count = [&](Op op) { return std::ranges::count(graph_.nodes, op, &Node::op); };
    return bytes <= kMostDoubledBytes && count(Op::kCall) <= count(Op::kEither);
  }

  void note(ExplainedContest contest, const Verdict* verdict) {
    if (verdict == nullptr || verdict->candidates.size() < 2 || !noted_.insert(verdict->key).second) return;
    contest.candidates = verdict->candidates;
    contest.winner = verdict->winner;
    contests_.push_back(std::move(contest));
  }

  // Calls come first, since the graph that providers see depends on them.
  void challenge_calls(const Roster& untuned) {
    referee_.expect_contests(untuned.outline().calls.size());
    for (const CallChoice& call : untuned.outline().calls) {
      Rulings flipped = rulings_;
      flipped.calls[call.signature] = !call.takes_kernel;
      const auto way = [](bool takes_kernel) { return takes_kernel ? "the kernel" : "the decomposition"; };
      const Verdict* verdict =
          referee_.decide(encode(std::string_view("call"), call.signature, call.takes_kernel), [&] {
            return duel(referee_, {roster_for(rulings_), way(call.takes_kernel)},
                        {roster_for(flipped), way(!call.takes_kernel)}, call.calls, kCloseRatio);
          });
      note({.subject = call.op, .location = call.location, .steps = call.calls}, verdict);
      if (verdict != nullptr && verdict->choice != 0) rulings_ = std::move(flipped);
      referee_.count_contest();
    }
  }

  // Timed alone, such a step would be charged a launch that it shares; and another variant would leave its pack.
  void find_packed_steps() {
    const std::unique_ptr<Outline> outline = planner_.outline(graph_, options_, rulings_);
    std::set<std::vector<NodeId>> alone;
    for (const Winner& winner : outline->selection.winners) alone.insert(winner.segment.outputs);
    planner_.complete(graph_, *outline, rulings_);
    for (const Winner& winner : outline->selection.winners) {
      if (!alone.contains(winner.segment.outputs))
        packed_.insert(winner.segment.outputs.begin(), winner.segment.outputs.end());
    }
  }

  void challenge_steps() {
    Explanation for_its_log;
    const Roster base(planner_.outline(graph_, options_, rulings_, &for_its_log), packed_);
    const auto rivals_of = [&](const StepKind& kind) {
      return base.outline().log->rivals(kind.first().owned, kind.first().bidder->name);
    };
    for (const StepKind& kind : base.kinds()) referee_.expect_contests(rivals_of(kind).size() + 2);
    for (const StepKind& kind : base.kinds()) {
      if (!is_sole_kernel(base, kind)) note(base.describe(kind), choose_variant(referee_, base, kind));
      referee_.count_contest();
      for (const LosingBid& rival : rivals_of(kind)) challenge(base, kind, rival.provider, kCloseRatio);
    }
    // These come last, since they take the most kernels and win the least often.
    for (const StepKind& kind : base.kinds()) {
      challenge(base, kind, std::string(kUnfusedProvider), std::numeric_limits<double>::infinity());
    }
  }

  static bool has_call(const Roster& roster, const StepKind& kind) {
    return roster.outline().graph[kind.first().segment.outputs.front()].op == Op::kCall;
  }

  static bool is_sole_kernel(const Roster& roster, const StepKind& kind) {
    return has_call(roster, kind) && !roster.trial(kind, 1);
  }

  // Gives `rival` the first pick of the ops of all the steps of a kind, and keeps the outcome if that is faster.
  void challenge(const Roster& base, const StepKind& kind, const std::string& rival, double farthest) {
    if (rival == kind.first().bidder->name || has_call(base, kind)) {
      referee_.count_contest();
      return;
    }
    Rulings favoured = rulings_;
    for (const Winner* step : kind.steps) {
      for (const NodeId id : step->owned) {
        if (!is_view_or_fill(base.outline().graph[id])) favoured.favours[id] = rival;
      }
    }
    const Verdict* verdict = referee_.decide(encode(std::string_view("rival"), rival, kind.key), [&] {
      return duel(referee_, {roster_for(rulings_), "as planned"},
                  {roster_for(favoured), rival == kUnfusedProvider ? "op by op" : absl::StrCat(rival, " first")},
                  static_cast<int>(kind.steps.size()), farthest);
    });
    note(base.describe(kind), verdict);
    if (verdict != nullptr && verdict->choice != 0) rulings_ = std::move(favoured);
    referee_.count_contest();
  }

  void adopt_variant(const Roster& roster, const StepKind& kind) {
    note(roster.describe(kind), referee_.find(variants_key(kind)));
    const int variant = known_variant(referee_, kind);
    if (variant == 0) return;
    for (const Winner* step : kind.steps) rulings_.variants[step->segment.outputs.front()] = variant;
  }

  // A verdict from another graph may here lead to a step that nobody has built before.
  Plan plan_as_ruled(const Plan& untuned) {
    try {
      return planner_.plan(graph_, options_, nullptr, rulings_);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::kUnsupported) throw;
      rulings_ = {};
      return untuned;
    }
  }

  // The sum over the steps that have been timed.
  double seconds_of(const Roster& roster, bool as_tuned) {
    double seconds = 0;
    for (const StepKind& kind : roster.kinds()) {
      const Verdict* verdict = referee_.find(variants_key(kind));
      if (verdict == nullptr || verdict->candidates.empty()) continue;
      seconds += static_cast<double>(kind.steps.size()) * verdict->candidates[as_tuned ? verdict->winner : 0].seconds;
    }
    return seconds;
  }

  // Steps that win alone can lose together: they share caches, and one of a library keeps a plan from being replayed.
  const Verdict* check_whole() {
    const auto hold = [&] {
      Graph graph = graph_;
      for (Node& node : graph.nodes) node.dead = false;  // Each run is to read the same data.
      return compare_plans(referee_, graph, planner_.plan(graph, options_),
                           planner_.plan(graph, options_, nullptr, rulings_));
    };
    const Verdict* verdict = referee_.decide(encode(std::string_view("plan")), hold, /*shareable=*/false);
    note({.subject = "the whole plan", .steps = 1}, verdict);
    return verdict != nullptr && !verdict->candidates.empty() ? verdict : nullptr;
  }

  Planner& planner_;
  const Graph& graph_;
  PlanOptions options_;
  const TuningMeans& means_;
  Referee referee_;
  Rulings rulings_;
  /// The outputs of the steps that are packed with others.
  std::set<NodeId> packed_;
  std::vector<ExplainedContest> contests_;
  std::set<Bytes> noted_;
};

}  // namespace

Plan tune(Planner& planner, const Graph& graph, PlanOptions options, const TuningMeans& means,
          Explanation* explanation) {
  return Tuner(planner, graph, options, means).run(explanation);
}

}  // namespace sinter
