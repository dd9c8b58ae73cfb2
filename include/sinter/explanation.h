// What `explain` reports: the steps of a plan, and why each went to its provider.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <string>
#include <vector>

#include "sinter/export.h"
#include "sinter/graph.h"

namespace sinter {

/// An offer that shared ops with a winner, and lost.
struct LosingBid {
  std::string provider;
  /// The seconds that it would have saved.
  double score = 0;
  /// How many nodes it covered.
  int nodes = 0;
};

/// A provider's reason for not bidding on an op, or the planner's for rejecting its offer.
struct RefusedBid {
  std::string provider;
  std::string reason;

  friend bool operator==(const RefusedBid&, const RefusedBid&) = default;
};

/// One step of a plan. Node ids are positions in `Explanation::graph`, in ascending order.
struct ExplainedSegment {
  std::string provider;
  /// `Operation::summary()`.
  std::string summary;
  /// The estimated time, and the time saved against running its ops one by one.
  double seconds = 0;
  double score = 0;
  /// If it was measured: its median time on the device, and the time of its least bytes at the rate of a copy, or of
  /// its products on tensor cores if that is longer. The first is 0 for a step whose result was kept from before.
  double measured_seconds = 0;
  double floor_seconds = 0;
  /// All that it computes. The nodes carry their tags and source lines.
  std::vector<NodeId> nodes;
  /// What it reads from memory, and what it stores.
  std::vector<NodeId> inputs;
  std::vector<NodeId> outputs;
  /// The ops among `nodes`, views and fills aside, that another segment computes too and is credited with.
  std::vector<NodeId> recomputed;
  /// The best offer of each other provider that wanted some of its ops, best first.
  std::vector<LosingBid> losing_bids;
  /// Each distinct refusal for one of its ops.
  std::vector<RefusedBid> refusals;
};

/// One answer in the layout round.
struct ExplainedLayout {
  std::string provider;
  /// Where the op that the fuser was asked about was recorded.
  Location location;
  /// How many ops it would reorder, views aside, and how many values it would copy.
  int reorderings = 0;
  int copies = 0;
  /// The seconds that it would save.
  double score = 0;
  /// Why it lost, or was refused. Empty if it won.
  std::string objection;
};

/// How a graph would run.
struct SINTER_API Explanation {
  /// `DeviceProperties::name`.
  std::string device;
  /// The graph as the providers saw it, after simplification and changes of layout.
  Graph graph;
  /// The offers and refusals of the layout round, in the order in which they were made.
  std::vector<ExplainedLayout> layouts;
  /// In the order in which they run.
  std::vector<ExplainedSegment> segments;
  /// The estimated time of the segments, and that of running every op alone.
  double seconds = 0;
  double unfused_seconds = 0;
  /// If the segments were measured: the time of those that run every time, and the bytes that a copy reads and writes
  /// in a second.
  double measured_seconds = 0;
  double copy_bytes_per_second = 0;
  /// The memory that intermediate values share.
  std::int64_t arena_bytes = 0;

  /// A report to read, a paragraph to a segment.
  [[nodiscard]] std::string text() const;
  /// The graph in the DOT language, with a cluster for each segment.
  [[nodiscard]] std::string graphviz() const;
};

/// Prints `explanation.text()`.
SINTER_API std::ostream& operator<<(std::ostream& out, const Explanation& explanation);

}  // namespace sinter
