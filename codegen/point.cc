#include "codegen/point.h"

#include <bit>

#include "codegen/bit_field.h"
#include "codegen/elementwise.h"
#include "codegen/merge_rank.h"
#include "codegen/storage.h"
#include "sinter/error.h"

namespace sinter::codegen {

Frame::Frame(Builder& builder, const KernelDescription& kernel)
    : builder_(builder), kernel_(kernel), index_type_(kernel.wide ? Type::kU64 : Type::kU32) {
  for (std::uint32_t i = 0; i < kernel.buffer_count; ++i) {
    buffers_.push_back(builder.argument(KernelDescription::buffer_offset(i), Type::kU64));
  }
  for (std::uint32_t i = 0; i < kernel.scalar_count; ++i) {
    scalars_.push_back(builder.argument(kernel.scalar_offset(i), Type::kU64));
  }
  for (std::uint32_t i = 1; i <= kernel.size_count; ++i) {
    sizes_.push_back(builder.argument(kernel.size_offset(i), index_type_));
  }
}

Point::Point(const Frame& frame, const LaneAnalysis& lanes)
    : frame_(&frame), lanes_(&lanes), values_(frame.kernel().exprs.size()) {
  coordinates_.values.fill(frame.index(0));
}

Point Point::at(Dim dim, const Val& coordinate, const Val& active) const {
  Point moved(*frame_, *lanes_);
  moved.parent_ = this;
  moved.moved_along_ = dim;
  moved.coordinates_ = coordinates_;
  moved.coordinates_[dim] = coordinate;
  moved.inside_ = inside_;
  moved.inside_[dim] = active;
  moved.active_ = active.defined() ? restrict(active_, active) : active_;
  return moved;
}

Point Point::at_or_idle(Dim dim, const Val& coordinate, const Val& end) const {
  const Val inside = coordinate < end;
  return at(dim, select(inside, coordinate, 0), inside);
}

const Val* Point::find(ExprId id) const {
  if (values_[id].defined()) return &values_[id];
  return parent_ == nullptr || lanes_->depends_on(id, moved_along_) ? nullptr : parent_->find(id);
}

Val Point::operator[](ExprId id) {
  if (const Val* known = find(id)) return *known;
  return values_[id] = evaluate(id);
}

void Point::define(ExprId id, const Val& value) {
  const DType dtype = frame_->kernel().exprs[id].dtype;
  values_[id] = is_integer(dtype) ? round_to(value, dtype) : value;
}

void Point::adopt(const Point& other, Dim dim) {
  for (ExprId id = 0; id < values_.size(); ++id) {
    if (other.values_[id].defined() && !lanes_->depends_on(id, dim)) values_[id] = other.values_[id];
  }
}

Elements Point::source_of(ExprId load) {
  const Expr& expr = frame_->kernel().exprs[load];
  return elements(expr.immediate, expr.operands[0], expr.dtype);
}

void Point::hoist(std::span<const ExprId> roots, Dim dim) {
  const std::vector<Expr>& exprs = frame_->kernel().exprs;
  const auto is_product = [&](ExprId id) {
    return exprs[id].kind == ExprKind::kProduct || exprs[id].kind == ExprKind::kScore;
  };
  std::vector<bool> needed(exprs.size());
  std::vector<bool> waits(exprs.size());  // For a reduction or a product that has yet to be defined.
  for (ExprId id = 0; id < exprs.size(); ++id) {
    if (find(id) != nullptr) continue;
    waits[id] = exprs[id].kind == ExprKind::kReduce || is_product(id);
    for (const ExprId operand : exprs[id].operands) waits[id] = waits[id] || waits[operand];
  }
  for (const ExprId root : roots) needed[root] = true;
  for (auto id = static_cast<ExprId>(exprs.size()); id-- > 0;) {
    if (!needed[id] || is_product(id)) continue;
    if (!lanes_->depends_on(id, dim) && !waits[id]) {
      (*this)[id];
    } else {
      for (const ExprId operand : exprs[id].operands) needed[operand] = true;
    }
  }
}

Val Point::every_lane(ExprId index) {
  Val first = (*this)[index];
  if (lanes_->pattern(index) != LanePattern::kContiguous) return first;
  return first + frame_->builder().lane_numbers(first.type(), lanes());
}

Elements Point::elements(std::uint64_t buffer, ExprId index, DType dtype) {
  const bool on_cpu = frame_->builder().target().kind == DeviceKind::kCpu;
  const LanePattern pattern = lanes_->pattern(index);
  const bool as_one =
      pattern == LanePattern::kUniform || lanes_->is_aligned(index) || (on_cpu && pattern == LanePattern::kContiguous);
  return {frame_->buffer(buffer), as_one ? (*this)[index] : broadcast(every_lane(index), lanes()), item_size(dtype)};
}

// Where an index that goes in steps would start if its clamps did nothing. `mask` loses the lanes in which one acts.
Val Point::first_unclamped(ExprId index, Val& mask) {
  if (lanes_->pattern(index) != LanePattern::kVarying) return lane((*this)[index], 0);
  const Expr& expr = frame_->kernel().exprs[index];
  if (expr.kind == ExprKind::kClamp) {
    mask = restrict(mask, every_lane(expr.operands[0]) < frame_->size(expr.sizes[0]));
    return first_unclamped(expr.operands[0], mask);
  }
  Val sum = frame_->index(0);
  for (std::size_t i = 0; i < expr.operands.size(); ++i) {
    sum = sum + (first_unclamped(expr.operands[i], mask) * frame_->size(expr.sizes[i]));
  }
  return sum + frame_->size(expr.sizes.back());
}

// On the CPU, in place of a gather: one masked load of the stretch that the lanes cover. A clamped lane gets 0.
Val Point::load_in_steps(const Expr& load, int step) {
  Builder& builder = frame_->builder();
  Val mask = active_;
  const Val first = first_unclamped(load.operands[0], mask);
  const int before = step < 0 ? -step * (lanes() - 1) : 0;
  const int width = lanes() * std::abs(step);
  std::vector<std::int32_t> places(lanes());  // Of each lane in the stretch.
  std::vector<std::int32_t> owners(width);
  for (int i = 0; i < lanes(); ++i) {
    places[i] = before + (i * step);
    owners[places[i]] = i;
  }
  if (mask.defined()) mask = shuffle(broadcast(mask, lanes()), owners);
  if (width > lanes()) mask = restrict(mask, builder.lane_numbers(Type::kU32, width) % std::abs(step) == 0);
  return shuffle(builder.load({frame_->buffer(load.immediate), first - before, item_size(load.dtype)}, width, mask),
                 places);
}

Val Point::load(const Expr& expr) {
  Builder& builder = frame_->builder();
  const ExprId index = expr.operands[0];
  const LanePattern pattern = lanes_->pattern(index);
  if (builder.target().kind == DeviceKind::kCpu && pattern == LanePattern::kVarying) {
    if (const auto step = lanes_->step(index)) return load_in_steps(expr, *step);
  }
  if (lanes_->vector().is_peeled() && pattern == LanePattern::kContiguous && !lanes_->is_aligned(index)) {
    return builder.load_unaligned({frame_->buffer(expr.immediate), (*this)[index], item_size(expr.dtype)}, lanes());
  }
  const Elements source = elements(expr.immediate, index, expr.dtype);
  return pattern == LanePattern::kUniform ? builder.load(source, expr.run, {}) : builder.load(source, lanes(), active_);
}

Val Point::lookup(const Expr& expr) {
  Builder& builder = frame_->builder();
  const Val given = (*this)[expr.operands[0]];
  const Val extent = convert(frame_->size(expr.sizes[0]), Type::kU64);
  const Val wrapped = bitcast(given, Type::kU64) + select(given < 0, extent, 0);
  const Val outside = wrapped >= extent;
  builder.when(any_lane(restrict(active_, outside)), [&] {
    builder.store({frame_->buffer(expr.immediate), frame_->index(0)}, builder.constant(Type::kU32, 1), {});
  });
  return select(outside, 0, frame_->index(wrapped));
}

Val Point::field(const Expr& expr) {
  const Val word = (*this)[expr.operands[0]];
  const Expr& first_bit = frame_->kernel().exprs[expr.operands[1]];
  if (first_bit.kind == ExprKind::kSum && first_bit.operands.empty() && first_bit.sizes[0].is_fixed()) {
    return read_field(word, static_cast<int>(first_bit.sizes[0].value), BitField::of(expr), frame_->builder().target());
  }
  return read_field(word, convert(every_lane(expr.operands[1]), Type::kU32), BitField::of(expr));
}

Val Point::evaluate_index(ExprId id) {
  const Expr& expr = frame_->kernel().exprs[id];
  const bool varies = lanes_->pattern(id) == LanePattern::kVarying;
  const auto operand = [&](std::size_t i) {
    return varies ? every_lane(expr.operands[i]) : lane((*this)[expr.operands[i]], 0);
  };
  const auto size = [&](std::size_t i) { return frame_->size(expr.sizes[i]); };

  switch (expr.kind) {
    case ExprKind::kDimension:
      return coordinates_[static_cast<Dim>(expr.immediate)];
    case ExprKind::kSum: {
      Val sum = frame_->index(0);  // The offset comes last, so that sums that differ only in it share the rest.
      for (std::size_t i = 0; i < expr.operands.size(); ++i) {
        sum = sum + (expr.sizes[i].is(1) ? operand(i) : operand(i) * size(i));
      }
      return sum + frame_->size(expr.sizes.back());
    }
    case ExprKind::kQuotient:
      if (const auto divisor = static_cast<std::uint64_t>(expr.sizes[0].value);
          expr.sizes[0].is_fixed() && std::has_single_bit(divisor)) {
        return operand(0) >> std::countr_zero(divisor);
      }
      return frame_->kernel().wide ? operand(0) / size(0) : multiply_high(operand(0) << 1, size(1)) >> size(2);
    case ExprKind::kRemainder:
      return operand(0) - (operand(1) * size(0));
    case ExprKind::kClamp: {
      const Val index = operand(0);
      return select(index < size(0), index, 0);
    }
    default:
      return operand(0) < size(0);
  }
}

Val Point::evaluate(ExprId id) {
  const std::vector<Expr>& exprs = frame_->kernel().exprs;
  const Expr& expr = exprs[id];
  Builder& builder = frame_->builder();
  const auto operands = [&] {
    Vals values;
    for (const ExprId operand : expr.operands) values.push_back((*this)[operand]);
    return values;
  };

  switch (expr.kind) {
    case ExprKind::kLookup:
      return lookup(expr);
    case ExprKind::kMergeRank: {
      Vals whole;
      for (const ExprId operand : expr.operands) whole.push_back(broadcast(every_lane(operand), lanes()));
      return merge_rank(*frame_, expr, whole, active_);
    }
    case ExprKind::kLoad:
      return from_bits(load(expr), expr.dtype);
    case ExprKind::kPick:
      return lane(operands().front(), static_cast<int>(expr.immediate));
    case ExprKind::kRun:
      return join(operands());
    case ExprKind::kScalar:
      return from_bits(convert(frame_->scalar(expr.immediate), bits_type(expr.dtype)), expr.dtype);
    case ExprKind::kConstant:
      if (expr.immediate == 0 && is_floating(expr.dtype) && builder.target().kind == DeviceKind::kVulkan) {
        // Mesa 22 folds x * 0 and x + 0 whatever the float controls say.
        return builder.hidden_zero(compute_type(expr.dtype));
      }
      return from_bits(builder.constant(bits_type(expr.dtype), expr.immediate), expr.dtype);
    case ExprKind::kPosition:
      return convert(every_lane(expr.operands[0]), Type::kI64);
    case ExprKind::kChecked:
    case ExprKind::kGuarded:
      return operands().front();
    case ExprKind::kApply:
      return apply(expr.op, expr.dtype, exprs[expr.operands.back()].dtype, operands());
    case ExprKind::kMultiplyAdd: {
      // A chain is emitted from its start, so that its factors need not all wait in registers.
      if (exprs[expr.operands[2]].kind == ExprKind::kMultiplyAdd) (*this)[expr.operands[2]];
      const Vals terms = operands();
      return mad(terms[0], terms[1], terms[2]);
    }
    case ExprKind::kByteDot: {
      const Vals words = operands();
      return dot_bytes(broadcast(words[0], lanes()), broadcast(words[1], lanes()));
    }
    case ExprKind::kField:
      return field(expr);
    case ExprKind::kRound:
      return round_to(operands().front(), expr.dtype);
    case ExprKind::kReduce:
    case ExprKind::kProduct:
    case ExprKind::kScan:
    case ExprKind::kScore:
    case ExprKind::kSoftmax:
      throw Error(ErrorCode::kInternal, "a reduction was read before its schedule had computed it");
    default:
      return evaluate_index(id);
  }
}

void Point::prepare(std::span<const Store> stores) {
  for (const ExprId root : roots_of(stores)) (*this)[root];
}

void Point::store_where(const Store& store, const Val& bits, const Val& mask) {
  Builder& builder = frame_->builder();
  Elements target = elements(store.buffer, store.index, store.dtype);
  const bool can_mask = mask.lanes() == 1 || builder.target().kind == DeviceKind::kCpu;
  if (!can_mask || lanes_->pattern(store.index) == LanePattern::kUniform) {
    target.index = broadcast(every_lane(store.index), lanes());
  }
  if (can_mask) {
    builder.store(target, broadcast(bits, lanes()), mask);
    return;
  }
  for (int i = 0; i < lanes(); ++i) {
    builder.store({target.base, lane(target.index, i), target.item_bytes}, lane(bits, i), lane(mask, i));
  }
}

void Point::store(std::span<const Store> stores) {
  prepare(stores);
  for (const Store& store : stores) {
    const Elements target = elements(store.buffer, store.index, store.dtype);
    const Val bits = to_bits((*this)[store.value], store.dtype);
    if (const Expr& value = frame_->kernel().exprs[store.value]; value.kind == ExprKind::kGuarded) {
      store_where(store, bits, restrict(active_, (*this)[value.operands[1]]));
    } else if (value.kind == ExprKind::kRun) {
      frame_->builder().store(target, bits, active_);
    } else if (lanes_->pattern(store.index) != LanePattern::kUniform) {
      frame_->builder().store(target, broadcast(bits, lanes()), active_);
    } else {
      frame_->builder().store(target, lane(bits, 0), active_.defined() ? lane(active_, 0) : active_);
    }
  }
}

std::vector<ExprId> roots_of(std::span<const Store> stores) {
  std::vector<ExprId> roots;
  for (const Store& store : stores) roots.insert(roots.end(), {store.value, store.index});
  return roots;
}

void store_all(std::span<Point> points, std::span<const Store> stores) {
  for (Point& point : points) point.prepare(stores);
  for (Point& point : points) point.store(stores);
}

}  // namespace sinter::codegen
