#include "codegen/schedules/gpu/reduced_walk.h"

namespace sinter::codegen {

ReducedWalk::Points::Points(const Frame& frame, Vectorization vector, const Val& part, const Val& element)
    : lanes(frame.kernel().exprs, vector),
      origin(frame, lanes),
      in_part(origin.at(Dim::kBatch, part)),
      result(in_part.at_or_idle(Dim::kElement, element, frame.extent(Dim::kElement))) {}

ReducedWalk::ReducedWalk(const Frame& frame, const ReductionPart& part, const Val& element, const Val& along)
    : frame_(frame),
      layout_(frame.kernel().threads),
      point_lanes_(frame.kernel().schedule == Schedule::kRow ? frame.kernel().vector.lanes : 1),
      along_(frame.index(along)),
      part_number_(part.number),
      vectors_(frame, frame.kernel().vector, part.number, element),
      head_(frame.index(0)),
      first_(part.begin + (along_ * point_lanes_)),
      end_(part.end) {
  if (const Vectorization vector = frame.kernel().vector; vector.is_peeled()) {
    Points& edges = edges_.emplace(frame, Vectorization{}, part.number, element);
    const Val start = edges.result.at(Dim::kReduced, frame.index(0))[vector.anchor];
    head_ = (0 - start) & (point_lanes_ - 1);
    tail_ = head_ + ((frame.extent(Dim::kReduced) - head_) & -point_lanes_);
    first_ = first_ + head_;
    end_ = min(end_ + head_, tail_);
    if (layout_.resident) edges.resident = points_of(edges);
  }
  if (layout_.resident) vectors_.resident = vectors_from(first_);
}

std::int64_t ReducedWalk::stride() const {
  return std::int64_t{layout_.along_reduced} * layout_.cluster * point_lanes_;
}

Val ReducedWalk::turn_at(const Val& coordinate) const { return convert((coordinate - first_) / stride(), Type::kU32); }

void ReducedWalk::read_through(const RowCopy& copy) {
  frame_.builder().loop(first_, end_, stride(), [&](const Val& at) {
    Point point = vectors_.result.at(Dim::kReduced, at);
    copy.start(point, turn_at(at));
  });
  if (edges_) {
    edges_->resident = points_of(*edges_);
    for (Point& point : edges_->resident) {
      for (const ExprId load : copy.loads()) point[load];
    }
  }
  copy.finish();
  copy_ = &copy;
}

void ReducedWalk::adopt(const ReducedWalk& other) {
  vectors_.result.adopt(other.vectors_.result, Dim::kElement);
  for (std::size_t i = 0; i < vectors_.resident.size(); ++i) {
    vectors_.resident[i].adopt(other.vectors_.resident[i], Dim::kElement);
  }
}

// A point that is idle still loads, so it stands at the first vector of the row.
std::vector<Point> ReducedWalk::vectors_from(const Val& first) const {
  std::vector<Point> points;
  points.reserve(layout_.unroll);
  for (int i = 0; i < layout_.unroll; ++i) {
    const Val at = first + (i * stride());
    if (i < (layout_.resident ? layout_.filled : 1)) {
      points.push_back(vectors_.result.at(Dim::kReduced, at));
    } else {
      const Val inside = at < end_;
      points.push_back(vectors_.result.at(Dim::kReduced, select(inside, at, head_), inside));
    }
    if (copy_ != nullptr) copy_->supply(points.back(), turn_at(first) + i);
  }
  return points;
}

// The first part of a split row takes both its edges.
std::vector<Point> ReducedWalk::points_of(const Points& edges) const {
  const Val end = select(part_number_ == 0, frame_.extent(Dim::kReduced), 0);
  std::vector<Point> points;
  for (int first = 0; first < 2 * (point_lanes_ - 1); first += layout_.along_reduced) {
    const Val number = along_ + first;
    points.push_back(
        edges.result.at_or_idle(Dim::kReduced, select(number < head_, number, number - head_ + tail_), end));
  }
  return points;
}

void ReducedWalk::hoist(const Accumulators& accumulators) {
  accumulators.hoist(vectors_.result);
  if (edges_) accumulators.hoist(edges_->result);
}

Vals ReducedWalk::walk(Vals state, const Visit& visit) {
  if (layout_.resident) {
    state = visit(state, vectors_.resident);
    return edges_ ? visit(state, edges_->resident) : state;
  }
  // Every other walk through memory goes backwards, so that it starts with what is still in cache.
  const bool backwards = copy_ == nullptr && walks_++ % 2 == 1;
  const std::int64_t step = stride() * layout_.unroll;
  state = frame_.builder().loop(first_, end_, step, state, [&](const Val& at, const Vals& so_far) {
    std::vector<Point> points = vectors_from(backwards ? first_ + ((end_ - at - 1) / step * step) : at);
    return visit(so_far, points);
  });
  if (!edges_) return state;
  if (!edges_->resident.empty()) return visit(state, edges_->resident);
  std::vector<Point> points = points_of(*edges_);
  return visit(state, points);
}

void ReducedWalk::define(const Accumulators& accumulators, const Vals& state) {
  accumulators.define(vectors_.result, state);
  if (edges_) accumulators.define(edges_->result, state);
}

}  // namespace sinter::codegen
