// Whether an offer is valid, and what it is worth.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "passes/selection/auction_state.h"

namespace sinter {

/// The rule that an offer breaks, if any. Its lists must be in ascending order, without repeats.
std::optional<std::string> find_fault(const Auction& auction, const Offer& offer);

/// `before - after`, or 0 where they differ only by the rounding of their sums.
double time_saved(double before, double after);

/// Turns offers into scores.
class Appraiser {
 public:
  /// `auction` must outlive the appraiser.
  explicit Appraiser(const AuctionState& auction);

  /// The time that a valid offer takes.
  [[nodiscard]] double seconds(const Offer& offer) const;
  /// The time saved by a segment that takes `seconds` and owns `owned`, against running those nodes one by one.
  /// A view or a fill is free until it must be in memory: the segment that first needs it there is charged for a
  /// kernel, and the segment that then stores it is credited with one.
  [[nodiscard]] double score(const Segment& segment, std::span<const NodeId> owned, double seconds) const;
  /// The segment's share in the time of the ops that it recomputes. Their saving is scored by the last segment to take
  /// them, but there would be no last unless the first had a reason to start.
  [[nodiscard]] double prospect(const Segment& segment, std::span<const NodeId> owned) const;
  /// The time of the whole graph when nothing is fused.
  [[nodiscard]] double unfused_seconds() const;

 private:
  const AuctionState& auction_;
  /// For each node but the inputs, the time of a kernel that stores it alone.
  std::vector<double> alone_;
};

}  // namespace sinter
