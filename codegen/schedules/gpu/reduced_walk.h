// The points along the reduced dimension that one thread of a GPU takes, for one vector of results.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "codegen/schedules/accumulators.h"
#include "codegen/schedules/gpu/row_copy.h"

namespace sinter::codegen {

/// In a peeled row the vectors start where the anchor is aligned, and the *edges* before and after them go one by one.
class ReducedWalk {
 public:
  /// Takes some points into a state.
  using Visit = std::function<Vals(const Vals& state, std::span<Point> points)>;

  /// `element` may be past the last result. `along` is the thread's number among those that share the result, a u32.
  /// The frame must outlive the walk, which must not be used outside the block in which it was made.
  ReducedWalk(const Frame& frame, const ReductionPart& part, const Val& element, const Val& along);
  ReducedWalk(const ReducedWalk&) = delete;  // Points refer to their parents.
  ReducedWalk& operator=(const ReducedWalk&) = delete;
  ~ReducedWalk() = default;

  [[nodiscard]] Point& result() { return vectors_.result; }
  /// The vectors that stay in registers between walks; none unless the layout is resident.
  [[nodiscard]] std::span<Point> resident() { return vectors_.resident; }

  /// Copies the row, and reads the copy from then on. `copy` must outlive the walk.
  void read_through(const RowCopy& copy);
  /// Takes over what the same thread has evaluated in another resident row, and is the same in all.
  void adopt(const ReducedWalk& other);

  void hoist(const Accumulators& accumulators);
  /// Visits each of the thread's points once.
  Vals walk(Vals state, const Visit& visit);
  /// Gives the reductions their values.
  void define(const Accumulators& accumulators, const Vals& state);

 private:
  /// The points of one vector width.
  struct Points {
    Points(const Frame& frame, Vectorization vector, const Val& part, const Val& element);

    LaneAnalysis lanes;
    Point origin;
    Point in_part;
    Point result;
    std::vector<Point> resident;
  };

  [[nodiscard]] std::int64_t stride() const;
  [[nodiscard]] Val turn_at(const Val& coordinate) const;
  [[nodiscard]] std::vector<Point> vectors_from(const Val& first) const;
  [[nodiscard]] std::vector<Point> points_of(const Points& edges) const;

  const Frame& frame_;
  const ThreadLayout& layout_;
  int point_lanes_;
  Val along_;
  Val part_number_;
  Points vectors_;
  std::optional<Points> edges_;
  const RowCopy* copy_ = nullptr;
  int walks_ = 0;
  // The vectors cover [head_, tail_) of the row. This thread's start at first_, and those of its part end at end_.
  Val head_;
  Val tail_;
  Val first_;
  Val end_;
};

}  // namespace sinter::codegen
