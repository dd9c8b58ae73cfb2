#include "tensor/transforms/sparsity.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "ir/lines.h"
#include "tensor/lazy_value.h"
#include "tensor/ops/recorder.h"
#include "tensor/region.h"
#include "tensor/transforms/index_sets.h"

namespace sinter {
namespace {

/// For each element of a value, the argument's elements that reach it. It is empty if none reaches any.
using Reach = std::vector<IndexSets::Id>;

struct Fact {
  /// The value, if it is the same for all arguments.
  Tensor known;
  Reach reach;

  [[nodiscard]] IndexSets::Id operator[](std::int64_t element) const {
    return reach.empty() ? IndexSets::kEmpty : reach[element];
  }
};

/// Which elements of a value may be other than zero.
class Support {
 public:
  Support(const Fact& fact, const Origin& origin) {
    if (!fact.known.defined()) return;
    flags_ = Recorder(fact.known.device(), origin).apply(Op::kNotEqual, fact.known, literal(0)).to_vector<bool>();
  }

  bool operator[](std::int64_t element) const { return flags_.empty() || flags_[element]; }
  [[nodiscard]] bool is_full() const { return std::ranges::count(flags_, false) == 0; }

 private:
  std::vector<bool> flags_;
};

Reach viewed(const Reach& reach, const View& view) {
  Reach result(element_count(view.shape));
  Shape place;
  place.resize(view.shape.size(), 0);
  std::int64_t source = view.offset;
  for (IndexSets::Id& element : result) {
    element = reach[source];
    for (std::size_t axis = place.size(); axis-- > 0;) {
      source += view.strides[axis];
      if (++place[axis] < view.shape[axis]) break;
      source -= std::exchange(place[axis], 0) * view.strides[axis];
    }
  }
  return result;
}

/// The reach of one primitive's result. Some operand has one.
class Passage {
 public:
  Passage(IndexSets& sets, const Tape& tape, const Tape::Step& step, const std::vector<Fact>& facts)
      : sets_(sets), tape_(tape), step_(step), facts_(facts), shape_(tape.values[step.result].type.shape) {}

  Reach find() {
    if (info(step_.op).op_class == OpClass::kReduction) return through_reduction();
    switch (step_.op) {
      case Op::kEither:
        return operand(0).reach;
      case Op::kView:
        return viewed(operand(0).reach,
                      {shape_, {step_.attributes.begin() + 1, step_.attributes.end()}, step_.attributes[0]});
      case Op::kConcat:
        return through_concat();
      case Op::kTake:
        return through_take();
      case Op::kScatter:
        return through_scatter();
      case Op::kScan:
        return through_scan();
      case Op::kMatmul:
        return through_matmul();
      default:
        return info(step_.op).op_class == OpClass::kElementwise ? through_elementwise() : from_everything();
    }
  }

 private:
  [[nodiscard]] const Fact& operand(std::size_t i) const { return facts_[step_.operands[i]]; }
  [[nodiscard]] const Shape& shape_of(std::size_t i) const { return tape_.values[step_.operands[i]].type.shape; }
  [[nodiscard]] Reach nothing() const { return Reach(element_count(shape_)); }

  IndexSets::Id unite_line(const Fact& fact, const Lines& lines, std::int64_t line) {
    scratch_.clear();
    for (std::int64_t place = 0; place < lines.length; ++place) scratch_.push_back(fact[lines.at(line, place)]);
    return sets_.unite(scratch_);
  }

  Reach from_everything() {
    scratch_.clear();
    for (const ValueId id : step_.operands)
      scratch_.insert(scratch_.end(), facts_[id].reach.begin(), facts_[id].reach.end());
    Reach result(element_count(shape_), sets_.unite(scratch_));
    return result;
  }

  Reach through_elementwise() {
    Reach result = nothing();
    const bool chooses = step_.op == Op::kWhere && operand(0).known.defined();
    for (std::size_t i = 0; i < step_.operands.size(); ++i) {
      const Reach& reach = operand(i).reach;
      if (reach.empty()) continue;
      std::optional<Support> gate;
      if (chooses || step_.op == Op::kMultiply) gate.emplace(operand(chooses ? 0 : 1 - i), step_.origin);
      for (std::int64_t e = 0; e < std::ssize(result); ++e) {
        if (!gate || (*gate)[e] == (i != 2)) result[e] = sets_.unite(result[e], reach[e]);
      }
    }
    return result;
  }

  Reach through_reduction() {
    const Shape& from = shape_of(0);
    const Strides dense = contiguous_strides(from);
    View reduced_last;
    for (const int wanted : {0, 1}) {
      for (std::size_t axis = 0; axis < from.size(); ++axis) {
        if (((step_.attributes[0] >> axis) & 1) != wanted) continue;
        reduced_last.shape.push_back(from[axis]);
        reduced_last.strides.push_back(dense[axis]);
      }
    }
    const Fact rows{.reach = viewed(operand(0).reach, reduced_last)};
    Reach result = nothing();
    const Lines lines = lines_of({std::ssize(result), element_count(from) / std::ssize(result)}, 1);
    for (std::int64_t line = 0; line < lines.count(); ++line) result[line] = unite_line(rows, lines, line);
    return result;
  }

  Reach through_concat() {
    Reach result = nothing();
    const Lines to = lines_of(shape_, step_.axis());
    std::int64_t first = 0;
    for (std::size_t i = 0; i < step_.operands.size(); ++i) {
      const Lines from = lines_of(shape_of(i), step_.axis());
      for (std::int64_t line = 0; line < from.count(); ++line) {
        for (std::int64_t k = 0; k < from.length; ++k) result[to.at(line, first + k)] = operand(i)[from.at(line, k)];
      }
      first += from.length;
    }
    return result;
  }

  // The places that the second operand names, if it is known. One that is out of range is an error when the function
  // runs, so any will do for it here.
  [[nodiscard]] std::vector<std::int64_t> known_places(std::int64_t extent) const {
    if (!operand(1).known.defined()) return {};
    std::vector<std::int64_t> places = operand(1).known.to_vector<std::int64_t>();
    for (std::int64_t& place : places)
      place = std::clamp<std::int64_t>(place < 0 ? place + extent : place, 0, extent - 1);
    return places;
  }

  Reach through_take() {
    if (!operand(1).reach.empty()) return from_everything();
    Reach result = nothing();
    const Lines from = lines_of(shape_of(0), step_.axis());
    const Lines to = lines_of(shape_, step_.axis());
    const std::vector<std::int64_t> places = known_places(from.length);
    for (std::int64_t line = 0; line < to.count(); ++line) {
      const IndexSets::Id any = places.empty() ? unite_line(operand(0), from, line) : IndexSets::kEmpty;
      for (std::int64_t k = 0; k < to.length; ++k) {
        result[to.at(line, k)] = places.empty() ? any : operand(0)[from.at(line, places[k])];
      }
    }
    return result;
  }

  Reach through_scatter() {
    if (!operand(1).reach.empty()) return from_everything();
    Reach result = operand(0).reach.empty() ? nothing() : operand(0).reach;
    const Lines from = lines_of(shape_of(2), step_.axis());
    const Lines to = lines_of(shape_, step_.axis());
    const std::vector<std::int64_t> places = known_places(to.length);
    for (std::int64_t line = 0; line < to.count(); ++line) {
      for (std::int64_t k = 0; k < std::ssize(places); ++k)
        result[to.at(line, places[k])] = operand(2)[from.at(line, k)];
      if (!places.empty()) continue;
      const IndexSets::Id any = unite_line(operand(2), from, line);
      for (std::int64_t k = 0; k < to.length; ++k) result[to.at(line, k)] = sets_.unite(result[to.at(line, k)], any);
    }
    return result;
  }

  Reach through_scan() {
    const bool has_keys = step_.operands.size() > 1;
    if (has_keys && !operand(1).reach.empty()) return from_everything();
    std::vector<std::int64_t> keys;
    if (has_keys && operand(1).known.defined()) keys = operand(1).known.to_vector<std::int64_t>();
    Reach result = operand(0).reach;
    const Lines lines = lines_of(shape_, step_.axis());
    for (std::int64_t line = 0; line < lines.count(); ++line) {
      for (std::int64_t k = 1; k < lines.length; ++k) {
        const std::int64_t here = lines.at(line, k);
        const std::int64_t before = lines.at(line, k - 1);
        if (keys.empty() || keys[here] == keys[before]) result[here] = sets_.unite(result[here], result[before]);
      }
    }
    return result;
  }

  Reach through_matmul() {
    Reach result = nothing();
    for (const std::size_t side : {0, 1}) {
      if (!operand(side).reach.empty()) add_factor(side, result);
    }
    return result;
  }

  // Each line of one operand along the contraction meets some of the other's, and makes a line of the result.
  void add_factor(std::size_t side, Reach& result) {
    const int last = static_cast<int>(shape_.size()) - 1;
    const int own_axis = side == 0 ? last : last - 1;
    const Lines own = lines_of(shape_of(side), own_axis);
    const Lines other = lines_of(shape_of(1 - side), side == 0 ? last - 1 : last);
    const Lines to = lines_of(shape_, own_axis);
    const std::int64_t lines_in_matrix = shape_[side == 0 ? last - 1 : last];
    const Support support(operand(1 - side), step_.origin);
    const bool is_full = support.is_full();
    for (std::int64_t line = 0; line < own.count(); ++line) {
      IndexSets::Id reach = is_full ? unite_line(operand(side), own, line) : IndexSets::kEmpty;
      for (std::int64_t place = 0; place < to.length; ++place) {
        if (!is_full) {
          const std::int64_t met = ((line / lines_in_matrix) * to.length) + place;
          scratch_.clear();
          for (std::int64_t k = 0; k < own.length; ++k) {
            if (support[other.at(met, k)]) scratch_.push_back(operand(side)[own.at(line, k)]);
          }
          reach = sets_.unite(scratch_);
        }
        result[to.at(line, place)] = sets_.unite(result[to.at(line, place)], reach);
      }
    }
  }

  IndexSets& sets_;
  const Tape& tape_;
  const Tape::Step& step_;
  const std::vector<Fact>& facts_;
  const Shape& shape_;
  std::vector<IndexSets::Id> scratch_;
};

// What is known of the outputs.
std::vector<Fact> follow(IndexSets& sets, const Tape& tape, std::vector<Fact> arguments) {
  std::vector<Fact> facts(tape.values.size());
  for (ValueId id = 0; id < facts.size(); ++id) {
    const Tensor& capture = tape.values[id].capture;
    if (capture.defined() && !LazyValue::of(capture).traced()) facts[id].known = capture;
  }
  for (std::size_t i = 0; i < arguments.size(); ++i) facts[tape.arguments[i]] = std::move(arguments[i]);
  std::vector<int> uses(facts.size());
  for (const ValueId id : tape.outputs) ++uses[id];
  for (const Tape::Step& step : tape.steps) {
    for (const ValueId id : step.operands) ++uses[id];
  }

  for (const Tape::Step& step : tape.steps) {
    if (step.region != nullptr) {
      std::vector<Fact> inputs;
      for (const ValueId id : step.operands) inputs.push_back(facts[id]);
      std::ranges::move(follow(sets, step.region->body, std::move(inputs)), facts.begin() + step.result);
    } else if (std::ranges::all_of(step.operands, [&](ValueId id) { return facts[id].known.defined(); })) {
      Tensors operands;
      for (const ValueId id : step.operands) operands.push_back(facts[id].known);
      facts[step.result].known = replay_step(tape, step, std::move(operands)).front();
    } else if (std::ranges::any_of(step.operands, [&](ValueId id) { return !facts[id].reach.empty(); })) {
      facts[step.result].reach = Passage(sets, tape, step, facts).find();
    }
    for (const ValueId id : step.operands) {
      if (--uses[id] == 0) facts[id] = Fact();
    }
  }
  std::vector<Fact> outputs;
  outputs.reserve(tape.outputs.size());
  for (const ValueId id : tape.outputs) outputs.push_back(facts[id]);
  return outputs;
}

}  // namespace

Pattern find_pattern(const Tape& tape) {
  const auto size_of = [&](ValueId id) { return element_count(tape.values[id].type.shape); };
  Pattern pattern{.columns = size_of(tape.arguments.back())};
  IndexSets sets;
  std::vector<Fact> arguments(tape.arguments.size());
  for (std::uint32_t column = 0; column < pattern.columns; ++column)
    arguments.back().reach.push_back(sets.single(column));
  const Fact result = std::move(follow(sets, tape, std::move(arguments)).front());
  for (std::int64_t row = 0; row < size_of(tape.outputs.front()); ++row) {
    const std::span<const std::uint32_t> columns = sets[result[row]];
    pattern.entries.insert(pattern.entries.end(), columns.begin(), columns.end());
    pattern.end_row();
  }
  return pattern;
}

}  // namespace sinter
