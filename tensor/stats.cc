// The statistics of `insight.h`.
#include <ostream>

#include "runtime/counters.h"
#include "sinter/insight.h"

namespace sinter {

Stats stats() {
  return {.kernels_launched = counters.kernels_launched,
          .kernels_compiled = counters.kernels_compiled,
          .plans_built = counters.plans_built,
          .plans_restored = counters.plans_restored,
          .live_bytes = counters.live_bytes,
          .peak_bytes = counters.peak_bytes,
          .reserved_bytes = counters.reserved_bytes,
          .plans_replayed = counters.plans_replayed,
          .plans_tuned = counters.plans_tuned,
          .candidates_timed = counters.candidates_timed,
          .tuning_seconds = counters.tuning_seconds,
          .untuned_seconds = counters.untuned_seconds,
          .tuned_seconds = counters.tuned_seconds};
}

std::ostream& operator<<(std::ostream& out, const Stats& stats) {
  out << "kernels_launched=" << stats.kernels_launched << " kernels_compiled=" << stats.kernels_compiled
      << " plans_built=" << stats.plans_built << " plans_restored=" << stats.plans_restored
      << " live_bytes=" << stats.live_bytes << " peak_bytes=" << stats.peak_bytes
      << " reserved_bytes=" << stats.reserved_bytes << " plans_replayed=" << stats.plans_replayed;
  if (stats.plans_tuned == 0) return out;
  return out << " plans_tuned=" << stats.plans_tuned << " candidates_timed=" << stats.candidates_timed
             << " tuning_seconds=" << stats.tuning_seconds << " untuned_seconds=" << stats.untuned_seconds
             << " tuned_seconds=" << stats.tuned_seconds;
}

void reset_peak_bytes() { counters.peak_bytes = counters.live_bytes.load(); }

}  // namespace sinter
