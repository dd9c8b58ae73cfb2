#include "runtime/recording_cache.h"

#include <algorithm>

#include "sinter/error.h"

namespace sinter {

bool RecordingCache::suits(const LoadedPlan& plan) const {
  if (kind_ == Recordings::kNone) return false;
  std::size_t kernels = 0;
  for (const auto& of_step : plan.kernels) {
    // Such a step may call a library on the caller's stream, and that work would overtake the launches before it.
    if (of_step.empty()) return false;
    kernels += of_step.size();
  }
  return kernels >= kFewestLaunches;
}

bool RecordingCache::replay(const LoadedPlan& plan, const LaunchList& launches) {
  if (launches.size() < kFewestLaunches || launches.size() > kMostLaunches) return false;
  const auto found = index_.find(Kernels(launches.kernels()));
  if (found == index_.end()) {
    add_sequence(launches.kernels());
    return false;
  }
  sequences_.splice(sequences_.begin(), sequences_, found->second);
  Sequence& sequence = sequences_.front();
  if (sequence.refused) return false;
  if (sequence.owners.empty()) sequence.owners = plan.kernels;
  try {
    return replay_set(sequence.sets, launches);
  } catch (const Error&) {
    // If the fault is the device's or a launch's, launching one by one will report it.
    sequence.sets.clear();
    sequence.refused = true;
    return false;
  } catch (...) {
    sequence.sets.clear();
    throw;
  }
}

void RecordingCache::add_sequence(const std::vector<const LoadedKernel*>& kernels) {
  while (launches_ + kernels.size() > kMostLaunches) {
    launches_ -= sequences_.back().kernels.size();
    index_.erase(Kernels(sequences_.back().kernels));
    sequences_.pop_back();
  }
  sequences_.push_front({.kernels = kernels});
  launches_ += kernels.size();
  index_.emplace(sequences_.front().kernels, sequences_.begin());
}

// A new set replaces the oldest. Where only a counter is new on each run, that one has the same addresses, so few of
// its launches need patching.
bool RecordingCache::replay_set(std::vector<ArgumentSet>& sets, const LaunchList& launches) {
  auto found = std::ranges::find(sets, launches, &ArgumentSet::launches);
  const bool is_new = found == sets.end();
  if (is_new) {
    if (sets.size() < kMostArgumentSets) sets.emplace_back();
    found = sets.end() - 1;
    found->launches = launches;
    found->is_current = false;
  }
  std::rotate(sets.begin(), found, found + 1);
  if (is_new && kind_ == Recordings::kFixed) return false;

  ArgumentSet& set = sets.front();
  if (set.recording == nullptr) set.recording = queue_->make_recording();
  if (!set.is_current) set.is_current = set.recording->assign(launches);
  if (set.is_current) set.recording->enqueue();
  return set.is_current;
}

}  // namespace sinter
