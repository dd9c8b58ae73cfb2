#include "codegen/schedules/cpu_walk.h"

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

std::vector<Vals> walk_interleaved(const Point& from, Dim dim, const Val& begin, const Val& end, int lanes,
                                   std::vector<Vals> states, const VectorVisitor& visit) {
  const auto joined = [&] {
    Vals all;
    for (const Vals& state : states) all.insert(all.end(), state.begin(), state.end());
    return all;
  };
  const auto spread = [&](const Vals& all) {
    auto next = all.begin();
    for (Vals& state : states) {
      for (Val& value : state) value = *next++;
    }
  };
  spread(begin.builder().loop(begin, end, lanes * std::ssize(states), joined(), [&](const Val& first, const Vals& all) {
    spread(all);
    for (int i = 0; i < std::ssize(states); ++i) {
      const Val at = first + (i * lanes);
      Point point = from.at(dim, at);
      states[i] = visit(point, at, states[i]);
    }
    return joined();
  }));
  return states;
}

}  // namespace sinter::codegen
