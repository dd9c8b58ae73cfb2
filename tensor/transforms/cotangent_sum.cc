#include "tensor/transforms/cotangent_sum.h"

#include <algorithm>

#include "ir/view.h"
#include "tensor/ops/formula.h"
#include "tensor/ops/spread.h"

namespace sinter {
namespace {

View with_axes(const View& view, const AxisList& axes) {
  View part{.offset = view.offset};
  for (const int axis : axes) {
    part.shape.push_back(view.shape[axis]);
    part.strides.push_back(view.strides[axis]);
  }
  return part;
}

// As `spread`, for an ascending view that overlaps itself as windows do. The longest axes that nest are kept. Each step
// along another goes to a further copy of the operand, and the copies are summed. So each element gathers its terms.
Tensor spread_overlapping(const Recorder& r, Tensor values, const View& places, std::int64_t elements) {
  AxisList by_length = axis_range(0, static_cast<int>(places.shape.size()));
  std::ranges::sort(by_length, {}, [&](int axis) { return std::pair(-places.shape[axis], axis); });
  AxisList kept;
  AxisList taps;
  for (const int axis : by_length) {
    AxisList tried = joined({kept, {axis}});
    std::ranges::sort(tried);
    if (is_nested(with_axes(places, tried))) {
      kept = tried;
    } else {
      taps.push_back(axis);
    }
  }
  const AxisList order = joined({taps, kept});
  View apart = with_axes(places, order);
  std::int64_t copies = 1;
  for (std::size_t axis = taps.size(); axis-- > 0; copies *= apart.shape[axis])
    apart.strides[axis] += copies * elements;
  Tensor all = spread(r, r.permute(std::move(values), order), apart, copies * elements);
  return r.reduce(Op::kSum, r.reshape(std::move(all), {copies, elements}), {0}, false);
}

}  // namespace

void CotangentSum::add(const Recorder& r, Tensor term) { sum_ = sum_of(r, std::move(sum_), std::move(term)); }

std::optional<CotangentSum::Slice> CotangentSum::as_slice(const View& places, std::int64_t elements) {
  View rows = coalesce(places);
  std::int64_t length = 1;
  if (!rows.shape.empty() && rows.strides.back() == 1) {
    length = rows.shape.back();
    rows.shape.pop_back();
    rows.strides.pop_back();
  }
  if (rows.shape.empty()) return Slice{elements, rows.offset, length};
  if (rows.shape.size() > 1 || rows.shape[0] * rows.strides[0] != elements) return std::nullopt;
  return Slice{rows.strides[0], rows.offset, length};
}

void CotangentSum::add_view(const Recorder& r, const Shape& shape, View view, Tensor term) {
  AxisList repeated;
  for (int axis = 0; axis < term.ndim(); ++axis) {
    if (view.strides[axis] == 0 && std::exchange(view.shape[axis], 1) > 1) repeated.push_back(axis);
  }
  const std::int64_t elements = element_count(shape);
  const auto [places, in_order] = ascending(view);
  Tensor values = r.view(r.reduce(Op::kSum, std::move(term), repeated, true), in_order);
  if (!is_nested(places)) {
    add(r, r.reshape(spread_overlapping(r, std::move(values), places, elements), shape));
  } else if (values.size() == elements) {
    add(r, r.reshape(std::move(values), shape));
  } else if (const std::optional<Slice> slice = as_slice(places, elements)) {
    Tensor& sum = slices_[*slice];
    sum = sum_of(r, std::move(sum), r.reshape(std::move(values), {elements / slice->period, slice->length}));
  } else {
    add(r, r.reshape(spread(r, std::move(values), places, elements), shape));
  }
}

Tensor CotangentSum::take(const Spec& type, const Origin& origin) {
  const Recorder r(type.device, origin);
  while (!slices_.empty()) {
    const std::int64_t period = slices_.begin()->first.period;
    Tensors parts;
    std::int64_t filled = 0;
    const auto fill_to = [&](std::int64_t column) {
      parts.push_back(r.conform(literal(0), type.dtype, {element_count(type.shape) / period, column - filled}));
    };
    for (auto next = slices_.begin(); next != slices_.end() && next->first.period == period;) {
      fill_to(next->first.start);
      filled = next->first.start + next->first.length;
      parts.push_back(std::move(next->second));
      slices_.erase(next);
      next = slices_.lower_bound({period, filled, 0});
    }
    fill_to(period);
    add(r, r.reshape(r.concat(std::move(parts), 1), type.shape));
  }
  return std::move(sum_);
}

}  // namespace sinter
