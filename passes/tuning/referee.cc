#include "passes/tuning/referee.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "runtime/counters.h"
#include "runtime/provider_scope.h"
#include "runtime/submission.h"

namespace sinter {
namespace {

// Less than this comes and goes with where a buffer lies, or with what ran before.
constexpr double kLeastGain = 0.03;
// A challenger may lose one round in this many, as it would to an interrupt.
constexpr std::size_t kRoundsPerLoss = 5;
// A few megabytes, and the steps of many models.
constexpr std::int64_t kMostSharedVerdicts = 4096;

}  // namespace

double median(Samples samples) {
  std::ranges::sort(samples);
  return samples[(samples.size() - 1) / 2];
}

// Comparing within rounds cancels a clock rate that drifts.
bool beats(const Samples& challenger, const Samples& holder) {
  if (holder.empty() || challenger.size() != holder.size()) return false;
  Samples ratios;
  for (std::size_t i = 0; i < holder.size(); ++i) ratios.push_back(holder[i] > 0 ? challenger[i] / holder[i] : 1);
  const std::size_t losses = std::ranges::count_if(ratios, [](double ratio) { return ratio >= 1; });
  return losses <= ratios.size() / kRoundsPerLoss && median(ratios) < 1 - kLeastGain;
}

Referee::Referee(const TuningMeans& means)
    : means_(means),
      start_(means.stopwatch != nullptr ? means.stopwatch->now() : 0),
      progress_{.device = means.device, .budget_seconds = means.settings.seconds} {
  allow(1);
  if (means.earlier.empty()) return;
  for (const Verdict& verdict : decode<std::vector<Verdict>>(means.earlier)) {
    earlier_[verdict.key] = std::make_shared<Verdict>(verdict);
  }
}

std::shared_ptr<const Verdict> Referee::recall(const Bytes& key) const {
  const auto found = earlier_.find(key);
  std::shared_ptr<const Verdict> earlier = found != earlier_.end() ? found->second : nullptr;
  if (means_.shared == nullptr || (earlier != nullptr && earlier->is_final)) return earlier;
  std::shared_ptr<const Verdict> shared = means_.shared->find(key);
  return shared != nullptr ? shared : earlier;
}

const Verdict* Referee::find(const Bytes& key) {
  if (const auto found = own_.find(key); found != own_.end()) return found->second.get();
  std::shared_ptr<const Verdict> known = recall(key);
  return known != nullptr ? (own_[key] = std::move(known)).get() : nullptr;
}

const Verdict* Referee::decide(const Bytes& key, absl::FunctionRef<Verdict()> hold, bool shareable) {
  if (!decided_.insert(key).second) return find(key);
  const std::shared_ptr<const Verdict> known = recall(key);
  const bool stands = known != nullptr && (shareable ? known->is_final : means_.stopwatch == nullptr);
  if (stands || !has_time()) return find(key);

  const int shortfalls_before = shortfalls_;
  auto verdict = std::make_shared<Verdict>(hold());
  verdict->key = key;
  verdict->is_final = shortfalls_ == shortfalls_before;
  if (!verdict->is_final && known != nullptr && known->candidates.size() > verdict->candidates.size()) return find(key);
  if (verdict->is_final && shareable && means_.shared != nullptr) {
    means_.shared->insert(key, verdict, kMostSharedVerdicts);
  }
  return (own_[key] = std::move(verdict)).get();
}

void Referee::allow(double share) { deadline_ = start_ + (share * means_.settings.seconds); }

bool Referee::has_time(double seconds) {
  if (means_.stopwatch != nullptr && means_.stopwatch->now() + seconds < deadline_) return true;
  ++shortfalls_;
  return false;
}

std::vector<Samples> Referee::time(std::span<const Trial> trials) {
  std::vector<Samples> samples = means_.stopwatch->time(trials, deadline_);
  const auto timed = std::ranges::count_if(samples, [](const Samples& each) { return !each.empty(); });
  if (timed < std::ssize(trials)) has_time();
  progress_.candidates_timed += static_cast<int>(timed);
  counters.candidates_timed += timed;
  if (means_.stopwatch->now() - start_ >= progress_.elapsed_seconds + means_.settings.progress_seconds) report();
  return samples;
}

// One that lacked time does not count.
void Referee::count_contest() {
  if (std::exchange(counted_shortfalls_, shortfalls_) == shortfalls_) ++progress_.contests_done;
}

void Referee::report() {
  progress_.elapsed_seconds = means_.stopwatch->now() - start_;
  has_reported_ = true;
  if (!means_.settings.progress) return;
  try {
    const ProviderScope scope("in the callback for the progress of tuning");
    means_.settings.progress(progress_);
  } catch (...) {
    const Failure failure = current_failure(ErrorCode::kProviderFailed);
    throw Error(failure->code(), std::string("the callback for the progress of tuning threw: ") + failure->what());
  }
}

void Referee::finish(Plan& plan) {
  std::vector<Verdict> verdicts;
  verdicts.reserve(own_.size());
  for (const auto& entry : own_) verdicts.push_back(*entry.second);
  plan.verdicts = encode(verdicts);
  if (means_.stopwatch == nullptr) return;
  plan.tuned_for = shortfalls_ == 0 ? std::numeric_limits<double>::infinity() : means_.settings.seconds;
  counters.tuning_seconds += means_.stopwatch->now() - start_;
  progress_.finished = true;
  progress_.out_of_time = shortfalls_ > 0;
  // A budget that bought nothing is worth a word too.
  if (has_reported_ || (progress_.out_of_time && progress_.contests_done == 0)) report();
}

}  // namespace sinter
