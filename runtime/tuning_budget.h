// The one setting of tuning that every evaluation reads, where that takes no lock.
#pragma once

namespace sinter {

/// `tuning().seconds`.
double tuning_budget();

}  // namespace sinter
