// The scalar emitter that all schedules share: it evaluates a kernel's expressions at one point of the grid.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "codegen/builder.h"
#include "ir/kernel.h"
#include "ir/lanes.h"

namespace sinter::codegen {

/// A kernel's description, its builder, and its arguments, which are read once, at its start.
class Frame {
 public:
  Frame(Builder& builder, const KernelDescription& kernel);

  [[nodiscard]] Builder& builder() const { return builder_; }
  [[nodiscard]] const KernelDescription& kernel() const { return kernel_; }

  /// A number, or a u32, as an index. Indices are unsigned, and their arithmetic wraps.
  [[nodiscard]] Val index(std::int64_t value) const { return builder_.constant(index_type_, value); }
  [[nodiscard]] Val index(const Val& value) const { return convert(value, index_type_); }
  [[nodiscard]] Val size(Size size) const { return size.is_fixed() ? index(size.value) : sizes_[size.argument - 1]; }
  [[nodiscard]] Val extent(Dim dim) const { return size(kernel_.extents[dim]); }
  [[nodiscard]] const Val& buffer(std::uint64_t number) const { return buffers_[number]; }
  /// The bits of a scalar argument, as a u64.
  [[nodiscard]] const Val& scalar(std::uint64_t number) const { return scalars_[number]; }

 private:
  Builder& builder_;
  const KernelDescription& kernel_;
  Type index_type_;
  Vals buffers_;
  Vals scalars_;
  Vals sizes_;
};

/// One vector of points. Each expression is emitted once, where it is first asked for, so a `Point` must not be used
/// outside the block in which it was made.
class Point {
 public:
  /// The origin of the grid. `frame` and `lanes` outlive it.
  Point(const Frame& frame, const LaneAnalysis& lanes);

  /// This point, moved along a dimension that it has not been moved along before. What this one has evaluated and does
  /// not depend on `dim` is shared, so this one must outlive it. Its stores and checks happen only where `active`,
  /// if that is defined; on a GPU the coordinate must be inside the grid even so.
  [[nodiscard]] Point at(Dim dim, const Val& coordinate, const Val& active = {}) const;
  /// The same for a GPU coordinate that may have reached `end`: the point then stands at 0, and is not active.
  [[nodiscard]] Point at_or_idle(Dim dim, const Val& coordinate, const Val& end) const;

  [[nodiscard]] int lanes() const { return lanes_->vector().lanes; }
  [[nodiscard]] const Val& active() const { return active_; }
  /// The part of `active` that came with the move along `dim`; undefined if there was none.
  [[nodiscard]] const Val& inside(Dim dim) const { return inside_[dim]; }

  /// A value; or an index, as its first lane alone unless it varies.
  Val operator[](ExprId id);
  /// Supplies the result of a reduction, a product, a scan or a load.
  void define(ExprId id, const Val& value);
  /// Takes over what a point that differs from this one only along `dim` has evaluated, and is the same at both.
  void adopt(const Point& other, Dim dim);
  /// Where a load whose index does not vary reads.
  Elements source_of(ExprId load);
  /// Evaluates what `roots` need and does not depend on `dim`, for the points along it to share.
  void hoist(std::span<const ExprId> roots, Dim dim);
  /// Evaluates the values and indices of stores. All loads must come before any store, which may overwrite an input.
  void prepare(std::span<const Store> stores);
  void store(std::span<const Store> stores);

 private:
  [[nodiscard]] const Val* find(ExprId id) const;
  Val evaluate(ExprId id);
  Val evaluate_index(ExprId id);
  Val load(const Expr& expr);
  Val lookup(const Expr& expr);
  Val field(const Expr& expr);
  void store_where(const Store& store, const Val& bits, const Val& mask);
  Val every_lane(ExprId index);
  Val first_unclamped(ExprId index, Val& mask);
  Val load_in_steps(const Expr& load, int step);
  Elements elements(std::uint64_t buffer, ExprId index, DType dtype);

  const Frame* frame_;
  const LaneAnalysis* lanes_;
  const Point* parent_ = nullptr;
  Dim moved_along_ = Dim::kBatch;
  PerDim<Val> coordinates_;
  PerDim<Val> inside_;
  Val active_;
  Vals values_;
};

/// For indices.
Val ceil_divide(const Val& a, const auto& b) { return (a + (b - 1)) / b; }

/// The values and indices of `stores`.
std::vector<ExprId> roots_of(std::span<const Store> stores);

/// Does the stores at each point, with all the loads of all the points first.
void store_all(std::span<Point> points, std::span<const Store> stores);

}  // namespace sinter::codegen
