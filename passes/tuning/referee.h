// Holding contests between ways to do the same work: within the budget, once each, and with a record of the results.
#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "absl/functional/function_ref.h"
#include "ir/archive.h"
#include "passes/tuning/trial.h"
#include "runtime/lru_cache.h"
#include "sinter/explanation.h"
#include "sinter/settings.h"

namespace sinter {

/// The result of one contest.
struct Verdict {
  /// What was contested, in terms that do not depend on the rest of the graph.
  Bytes key;
  /// What the planner is to do, as the kind of contest numbers it. 0 is what it does untuned.
  int choice = 0;
  /// As in `ExplainedContest`. There are none if nothing was worth timing, or could be timed.
  std::vector<TimedCandidate> candidates;
  std::size_t winner = 0;
  /// False if more time might have changed it.
  bool is_final = true;
};

auto fields(Record<TimedCandidate> auto& c) { return std::tie(c.name, c.seconds); }
auto fields(Record<Verdict> auto& v) { return std::tie(v.key, v.choice, v.candidates, v.winner, v.is_final); }

/// What the tuning of one plan has to work with.
struct TuningMeans {
  Tuning settings;
  /// `Plan::verdicts` of an earlier plan for the same graph, or nothing.
  ByteView earlier;
  /// Null if the earlier verdicts are only to be followed.
  Stopwatch* stopwatch = nullptr;
  /// The final verdicts of other plans on the device, or null.
  LruCache<const Verdict>* shared = nullptr;
  std::string device;
};

/// The middle one of samples, of which there are some.
double median(Samples samples);
/// Whether `challenger` is faster than `holder` by more than noise. Their samples are from the same rounds.
bool beats(const Samples& challenger, const Samples& holder);

class Referee {
 public:
  /// The budget starts to run. `means` must outlive the referee.
  explicit Referee(const TuningMeans& means);

  /// The verdict that this plan has under `key`, else one that is known from before, else null.
  const Verdict* find(const Bytes& key);
  /// The same, but `hold` is called if no verdict is final and there is time. One that holds for this plan alone is
  /// not `shareable`.
  const Verdict* decide(const Bytes& key, absl::FunctionRef<Verdict()> hold, bool shareable = true);

  /// From now on, contests end when this share of the budget has passed.
  void allow(double share);
  /// Whether there is time for work that is estimated to take so long. If not, the present contest is not final.
  bool has_time(double seconds = 0);
  /// As `Stopwatch::time`. It may be called only by a `hold`.
  std::vector<Samples> time(std::span<const Trial> trials);
  [[nodiscard]] std::size_t compiles_at_once() const { return means_.stopwatch->compiles_at_once(); }

  /// For the reports of progress.
  void expect_contests(std::size_t count) { progress_.contests += static_cast<int>(count); }
  void count_contest();

  /// Makes the last report, and gives the plan its `tuned_for` and its `verdicts`.
  void finish(Plan& plan);

 private:
  [[nodiscard]] std::shared_ptr<const Verdict> recall(const Bytes& key) const;
  void report();

  const TuningMeans& means_;
  std::map<Bytes, std::shared_ptr<const Verdict>> earlier_;
  std::map<Bytes, std::shared_ptr<const Verdict>> own_;
  /// The keys that `decide` has been called with.
  std::set<Bytes> decided_;
  double start_ = 0;
  double deadline_ = 0;
  /// How often time has been lacking, in all and up to the last `count_contest`.
  int shortfalls_ = 0;
  int counted_shortfalls_ = 0;
  TuningProgress progress_;
  bool has_reported_ = false;
};

}  // namespace sinter
