#include "codegen/schedules/cpu/walk.h"

namespace sinter::codegen {

Vals walk(const Point& from, Dim dim, const Val& begin, const Val& end, int lanes, const Vals& state,
          const VectorVisitor& visit) {
  Builder& builder = begin.builder();
  const Val whole = end - ((end - begin) & (lanes - 1));
  Vals result = builder.loop(begin, whole, lanes, state, [&](const Val& at, const Vals& so_far) {
    Point point = from.at(dim, at);
    return visit(point, at, so_far);
  });
  if (lanes == 1) return result;
  return builder.loop(whole, end, lanes, result, [&](const Val& at, const Vals& so_far) {
    Point point = from.at(dim, at, builder.lane_numbers(Type::kU32, lanes) < convert(end - at, Type::kU32));
    return visit(point, at, so_far);
  });
}

void walk(const Point& from, Dim dim, const Val& begin, const Val& end, int lanes,
          const std::function<void(Point&, const Val&)>& visit) {
  walk(from, dim, begin, end, lanes, {}, [&](Point& point, const Val& at, const Vals&) {
    visit(point, at);
    return Vals{};
  });
}

}  // namespace sinter::codegen
