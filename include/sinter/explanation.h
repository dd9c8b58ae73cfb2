// What `explain` reports: the steps of a plan, and why each went to its provider.
#pragma once

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <string>
#include <vector>

#include "sinter/device.h"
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

/// A kernel that a step launches.
struct ExplainedKernel {
  /// Its entry point, as profilers show it.
  std::string name;
  /// PTX on CUDA. Elsewhere it is the scalar program and the schedule that the binary is generated from, or empty for a
  /// binary that a user supplied. It is for reading, and its form may change.
  std::string code;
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
  /// Where it runs, as `to_string(Device)` gives it, if the graph is routed. Otherwise it is empty.
  std::string device;
  /// With `ExplainOptions::code`: its kernels. A step that calls a library has none.
  std::vector<ExplainedKernel> kernels;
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

/// The choice between the decomposition of a named op and a registered kernel, for calls that are alike.
struct ExplainedCall {
  std::string op;
  /// Where the first of them was recorded, and how many there are.
  Location location;
  int calls = 0;
  /// The kernel that costs least, or empty if all refuse.
  std::string kernel;
  /// The time that the whole graph saves by that kernel. The decomposition runs if this is negative.
  double score = 0;
  /// Why each other kernel does not run, as "name: reason".
  std::vector<std::string> objections;
  /// Whether tuning has found the other way to be faster than the one that `score` favours.
  bool overruled = false;
};

/// One way to do some work, and its time on the device.
struct TimedCandidate {
  std::string name;
  double seconds = 0;
};

/// Ways to do the same work that tuning has timed against each other.
struct ExplainedContest {
  /// The step, the named op or the plan, and where its main op was recorded.
  std::string subject;
  Location location;
  /// How many alike the graph has. The times are for one.
  int steps = 0;
  /// The first is what would have run without this contest.
  std::vector<TimedCandidate> candidates;
  std::size_t winner = 0;
};

/// Ops that the tensors' own device lacks, and where they go.
struct ExplainedRoute {
  /// What the first of them needs, such as "add in f32", and where it was recorded.
  std::string lacking;
  Location location;
  int ops = 0;
  Device device;
  /// Their estimated time there, with the copies in and out.
  double seconds = 0;
  /// Why each other device that has them does not get them, as "vulkan:0: reason".
  std::vector<std::string> objections;
};

/// A copy of a value from one device to another.
struct ExplainedMove {
  Device from;
  Device to;
  DType dtype = f32;
  Shape shape;
  double seconds = 0;
  /// The number of segments that come before it.
  std::size_t position = 0;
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
  /// One for each kind of call that has both a decomposition and a registered kernel.
  std::vector<ExplainedCall> calls;
  /// Both are empty if the graph runs wholly on its device. Otherwise `graph` holds one part after another, each with
  /// inputs of its own, and `seconds` includes the moves.
  std::vector<ExplainedRoute> routes;
  std::vector<ExplainedMove> moves;
  /// If the plan is tuned: what was timed, and the time of that work as the cost model planned it and as it runs now.
  std::vector<ExplainedContest> contests;
  double untuned_seconds = 0;
  double tuned_seconds = 0;

  /// A report to read, a paragraph to a segment.
  [[nodiscard]] std::string text() const;
  /// The graph in the DOT language, with a cluster for each segment.
  [[nodiscard]] std::string graphviz() const;
};

/// Prints `explanation.text()`.
SINTER_API std::ostream& operator<<(std::ostream& out, const Explanation& explanation);

}  // namespace sinter
