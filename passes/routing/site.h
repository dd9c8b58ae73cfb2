// A device as routing sees it.
#pragma once

#include <optional>
#include <string>

#include "fusers/registered/matching.h"
#include "sinter/backend.h"

namespace sinter {

/// What it points to must outlive it.
struct Site {
  /// Whether the device can compute the node, which is no `kEither`.
  [[nodiscard]] bool has(const Graph& graph, NodeId id) const;
  /// Whether it can compute the whole graph, whichever way the planner settles its calls.
  [[nodiscard]] bool has_all(const Graph& graph) const;
  /// What it lacks for a node that it cannot compute, as "add in f32".
  [[nodiscard]] std::string lack(const Graph& graph, NodeId id) const;

  Device device;
  const DeviceProperties* properties = nullptr;
  const Capabilities* capabilities = nullptr;
  Matcher matcher;
  std::optional<MemoryUsage> memory;
};

/// The estimated time of a copy, which goes by way of the host.
double move_seconds(const Site& from, const Site& to, double bytes);

}  // namespace sinter
