// The ways in which a growing segment reaches the nodes that it has yet to decide about.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "sinter/graph.h"

namespace sinter {

/// One way in which a kernel reaches a node: by which views, and for how many points.
struct Reach {
  /// Stands for the nodes on the way that move data, and for which operand of each is read: one value may be several,
  /// at different positions. 0 is the way with none.
  std::uint32_t path = 0;
  bool feeds_matmul = false;
  double points = 0;

  friend auto operator<=>(const Reach&, const Reach&) = default;
};

/// Distinct, and in ascending order.
using Reaches = std::span<const Reach>;

/// Nodes are taken from the highest down, so by its turn a node has been reached by all its users.
class PendingReaches {
 public:
  [[nodiscard]] bool empty() const { return heap_.empty(); }
  /// 0 if there is none.
  [[nodiscard]] NodeId highest() const { return empty() ? 0 : heap_.front().node; }

  void add(NodeId node, Reach reach) {
    heap_.push_back({node, reach});
    std::ranges::push_heap(heap_, {}, &Entry::node);
  }

  /// Removes the reaches of a node that is not below `highest()`. They last until the next call.
  Reaches take(NodeId node) {
    taken_.resize(0);
    while (!empty() && highest() == node) {
      std::ranges::pop_heap(heap_, {}, &Entry::node);
      const Reach reach = heap_.back().reach;
      heap_.pop_back();
      const Reach* place = std::ranges::lower_bound(taken_, reach);
      if (place == taken_.end() || *place != reach) taken_.insert(place, reach);
    }
    return taken_;
  }

 private:
  struct Entry {
    NodeId node = 0;
    Reach reach;
  };

  SmallVector<Entry, 16> heap_;
  SmallVector<Reach, 4> taken_;
};

}  // namespace sinter
