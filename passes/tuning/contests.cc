#include "passes/tuning/contests.h"

#include <algorithm>
#include <set>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace sinter {
namespace {

// A fuser whose variants never end is asked for no more than this.
constexpr int kMostVariants = 64;
// About how often a trial must run before it has a time.
constexpr double kRunsOfATrial = 5;
// Other variants seldom make up for more than this, so a challenger that is further behind is given none.
constexpr double kMostHopefulRatio = 1.3;
// Unfused, a broadcast may be far larger than anything that the plan stores. Up to this size or this ratio it is tried.
constexpr std::int64_t kHarmlessBytes = std::int64_t{256} << 20;
constexpr std::int64_t kMostBytesRatio = 4;

/// A trial, and the number of its variant.
using Entrant = std::pair<int, Trial>;

// A build that fails is left out, as is one that equals another. If it is the first that fails, there are none.
std::vector<Entrant> distinct_variants(const Roster& roster, const StepKind& kind) {
  std::vector<Entrant> entrants;
  std::set<Bytes> seen;
  for (int variant = 0; variant < kMostVariants; ++variant) {
    try {
      std::optional<Trial> trial = roster.trial(kind, variant);
      if (!trial) break;
      const Step& step = trial->plan.steps.front();
      const Bytes state = call_provider(step.provider, "save a step", [&] { return step.operation->save(); });
      if (seen.insert(state).second) entrants.emplace_back(variant, std::move(*trial));
    } catch (const Error&) {
      if (variant == 0) break;
    }
  }
  return entrants;
}

// The best so far meets a few others at a time, so that what is compiled is timed before the budget ends.
Verdict race_variants(Referee& referee, const std::vector<Entrant>& entrants, double estimate) {
  Verdict verdict;
  std::size_t best = 0;
  std::size_t next = 1;
  do {
    const std::size_t end = std::min(entrants.size(), next + referee.compiles_at_once());
    std::vector<Trial> heat = {entrants[best].second};
    for (std::size_t i = next; i < end; ++i) heat.push_back(entrants[i].second);
    if (!referee.has_time(kRunsOfATrial * estimate * static_cast<double>(heat.size()))) break;
    const std::vector<Samples> samples = referee.time(heat);
    if (samples.front().empty()) break;
    if (verdict.candidates.empty()) verdict.candidates.push_back({heat.front().name, median(samples.front())});
    // Times from different heats are made comparable through the candidate that was in both.
    const double scale = verdict.candidates[verdict.winner].seconds / std::max(median(samples.front()), 1e-12);
    for (std::size_t i = 1; i < heat.size(); ++i) {
      if (samples[i].empty()) continue;
      verdict.candidates.push_back({heat[i].name, scale * median(samples[i])});
      const bool is_least = verdict.candidates.back().seconds < verdict.candidates[verdict.winner].seconds;
      if (!is_least || !beats(samples[i], samples.front())) continue;
      verdict.winner = verdict.candidates.size() - 1;
      best = next + i - 1;
    }
    estimate = verdict.candidates[verdict.winner].seconds;
    next = end;
  } while (next < entrants.size());
  verdict.choice = entrants[best].first;
  return verdict;
}

/// The steps that one roster has and another lacks.
class Surplus {
 public:
  Surplus(const Roster& roster, const Roster& other) : roster_(roster) {
    for (const StepKind& kind : roster.kinds()) {
      const int count = roster.count(kind.key) - other.count(kind.key);
      if (count > 0) kinds_.emplace_back(&kind, count);
    }
  }

  [[nodiscard]] std::size_t size() const { return kinds_.size(); }

  [[nodiscard]] double estimate() const {
    double seconds = 0;
    for (const auto& [kind, count] : kinds_) seconds += count * kind->first().seconds;
    return seconds;
  }

  [[nodiscard]] std::int64_t largest_value() const {
    std::int64_t bytes = 0;
    for (const auto& [kind, count] : kinds_) {
      for (const auto* ids : {&kind->first().segment.inputs, &kind->first().segment.outputs}) {
        for (const NodeId id : *ids) bytes = std::max(bytes, roster_.outline().graph[id].bytes());
      }
    }
    return bytes;
  }

  /// As "matmul + elementwise x2", for one of so many shares.
  [[nodiscard]] std::string providers(int shares) const {
    std::map<std::string, int> counts;
    for (const auto& [kind, count] : kinds_) counts[kind->first().bidder->name] += count;
    return absl::StrJoin(counts, " + ", [&](std::string* out, const auto& entry) {
      absl::StrAppend(out, entry.first, entry.second > shares ? absl::StrCat(" x", entry.second / shares) : "");
    });
  }

  /// Returns whether each kind then has a time.
  bool choose_variants(Referee& referee) const {
    return std::ranges::all_of(kinds_, [&](const auto& entry) {
      const Verdict* verdict = choose_variant(referee, roster_, *entry.first);
      return verdict != nullptr && !verdict->candidates.empty();
    });
  }

  /// Adds a trial for each kind, or returns false.
  bool add_trials(Referee& referee, std::vector<Trial>& trials) const {
    try {
      for (const auto& [kind, count] : kinds_) {
        std::optional<Trial> trial = roster_.trial(*kind, known_variant(referee, *kind));
        if (!trial) return false;
        trials.push_back(std::move(*trial));
      }
    } catch (const Error&) {
      return false;
    }
    return true;
  }

  /// The time of all the steps in each round, from the samples of those trials. Empty if one has none.
  [[nodiscard]] Samples total(std::span<const Samples> samples) const {
    Samples sums(samples.front().size());
    for (std::size_t i = 0; i < kinds_.size(); ++i) {
      if (samples[i].size() != sums.size()) return {};
      for (std::size_t round = 0; round < sums.size(); ++round) sums[round] += kinds_[i].second * samples[i][round];
    }
    return sums;
  }

 private:
  const Roster& roster_;
  std::vector<std::pair<const StepKind*, int>> kinds_;
};

// A lone op that another provider would run with the same kernel.
bool are_one_operation(const std::vector<Trial>& trials) {
  if (trials.size() != 2) return false;
  const auto kernels = [&](std::size_t i) { return trials[i].plan.steps.front().operation->kernels(); };
  return !kernels(0).empty() && kernels(0) == kernels(1);
}

/// The samples of both sides, or none.
struct Bout {
  Samples holder;
  Samples challenger;
};

Bout time_both(Referee& referee, const Surplus& held, const Surplus& offered) {
  std::vector<Trial> trials;
  if (!held.add_trials(referee, trials) || !offered.add_trials(referee, trials) || are_one_operation(trials)) return {};
  if (!referee.has_time()) return {};
  const std::vector<Samples> samples = referee.time(trials);
  Bout bout{held.total(std::span(samples).first(held.size())), offered.total(std::span(samples).last(offered.size()))};
  return bout.holder.empty() || bout.challenger.empty() ? Bout{} : bout;
}

}  // namespace

Bytes variants_key(const StepKind& kind) { return encode(std::string_view("variants"), kind.key); }

const Verdict* choose_variant(Referee& referee, const Roster& roster, const StepKind& kind) {
  return referee.decide(variants_key(kind), [&] {
    const std::vector<Entrant> entrants = distinct_variants(roster, kind);
    return entrants.empty() ? Verdict{} : race_variants(referee, entrants, kind.first().seconds);
  });
}

int known_variant(Referee& referee, const StepKind& kind) {
  const Verdict* verdict = referee.find(variants_key(kind));
  return verdict != nullptr ? verdict->choice : 0;
}

Verdict duel(Referee& referee, const Side& holder, const Side& challenger, int shares, double farthest) {
  const Surplus held(holder.roster, challenger.roster);
  const Surplus offered(challenger.roster, holder.roster);
  if (held.size() == 0 || offered.size() == 0 || offered.estimate() > farthest * held.estimate()) return {};
  if (offered.largest_value() > std::max(kHarmlessBytes, kMostBytesRatio * held.largest_value())) return {};
  if (!referee.has_time(kRunsOfATrial * (held.estimate() + offered.estimate()) / shares)) return {};
  if (!held.choose_variants(referee)) return {};

  Bout bout = time_both(referee, held, offered);
  if (bout.holder.empty()) return {};
  if (median(bout.challenger) < kMostHopefulRatio * median(bout.holder) && offered.choose_variants(referee)) {
    if (Bout again = time_both(referee, held, offered); !again.holder.empty()) bout = std::move(again);
  }
  const auto candidate = [&](const Side& side, const Surplus& steps, const Samples& samples) {
    return TimedCandidate{absl::StrCat(side.name, ", ", steps.providers(shares)), median(samples) / shares};
  };
  const bool wins = beats(bout.challenger, bout.holder);
  return {.choice = wins,
          .candidates = {candidate(holder, held, bout.holder), candidate(challenger, offered, bout.challenger)},
          .winner = wins};
}

Verdict compare_plans(Referee& referee, const Graph& graph, Plan untuned, Plan tuned) {
  std::vector<Trial> trials = {plan_trial(graph, std::move(untuned)), plan_trial(graph, std::move(tuned))};
  trials[0].name = "untuned";
  trials[1].name = "tuned";
  const std::vector<Samples> samples = referee.time(trials);
  if (samples[0].empty() || samples[1].empty()) return {};
  // Each changed step has won by a clear margin already, so the plan need only be no slower.
  const bool undoes = median(samples[1]) > median(samples[0]);
  return {.choice = undoes,
          .candidates = {{trials[0].name, median(samples[0])}, {trials[1].name, median(samples[1])}},
          .winner = undoes ? 0U : 1U};
}

}  // namespace sinter
