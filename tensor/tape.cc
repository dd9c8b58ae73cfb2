#include "tensor/tape.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "sinter/settings.h"
#include "tensor/lazy_value.h"
#include "tensor/region.h"

namespace sinter {
namespace {

// That of the innermost tape on this thread, if there is one.
constinit thread_local std::uint8_t current_level = kCompileLevel;

[[noreturn]] void fail(ErrorCode code, const Origin& origin, const char* problem) {
  throw Error(code, absl::StrCat(std::string(origin.tag), ": ", problem, at_location(origin.location)));
}

class DeeperLevel {
 public:
  explicit DeeperLevel(const Origin& origin) {
    if (current_level == std::numeric_limits<std::uint8_t>::max()) {
      fail(ErrorCode::kUnsupported, origin, "transforms are nested over 250 deep");
    }
    ++current_level;
  }
  ~DeeperLevel() { --current_level; }
  DeeperLevel(const DeeperLevel&) = delete;
  DeeperLevel& operator=(const DeeperLevel&) = delete;
};

// What is taped can never be computed, and so never changes. That is why the walk takes no lock.
class TapeWriter {
 public:
  explicit TapeWriter(const Origin& origin) : origin_(origin) {}

  Tensor add_argument(const Spec& type) {
    tape_.arguments.push_back(add_value({type}));
    if (!type.defined) return {};
    Tensor stand_in = record_source(Op::kScalar, type.dtype, type.shape, 0, type.device, {origin_.location});
    // All empty tensors of one signature are the same value, so such a one is a capture wherever it is used.
    if (stand_in.size() == 0) return stand_in;
    LazyValue::of(stand_in).level = current_level;
    ids_.emplace(&LazyValue::of(stand_in), tape_.arguments.back());
    stand_ins_.push_back(stand_in);
    return stand_in;
  }

  Tape finish(const Tensors& outputs) && {
    for (const Tensor& output : outputs) tape_.outputs.push_back(output.defined() ? walk(output) : add_value({}));
    return std::move(tape_);
  }

 private:
  ValueId add_value(Tape::Value value) {
    tape_.values.push_back(std::move(value));
    return static_cast<ValueId>(tape_.values.size() - 1);
  }

  ValueId walk(const Tensor& root) {
    std::vector<std::pair<const LazyValue*, std::size_t>> stack;
    const auto reach = [&](const Tensor& tensor) {
      if (!tensor.defined() || ids_.contains(&LazyValue::of(tensor))) return;
      const LazyValue& value = LazyValue::of(tensor);
      if (value.level < current_level) {
        ids_.emplace(&value, add_value({Spec(tensor), tensor}));
      } else if (value.operands.empty()) {
        fail(ErrorCode::kTracedValue, origin_,
             "the function uses a tensor that was kept from another transform's function, and so has no value");
      } else {
        stack.emplace_back(&value, 0);
      }
    };
    reach(root);
    while (!stack.empty()) {
      auto& [value, next_operand] = stack.back();
      if (next_operand < value->operands.size()) {
        reach(value->operands[next_operand++]);
        continue;
      }
      const ValueId id = add_step(*value);
      ids_.emplace(value, id);
      stack.pop_back();
    }
    return ids_.at(&LazyValue::of(root));
  }

  // Returns the first result.
  ValueId add_step(const LazyValue& value) {
    if (value.region == nullptr) {
      const LazyValue& first = LazyValue::of(value.operands[0]);
      if (first.region != nullptr) return ids_.at(&first) + static_cast<ValueId>(value.attributes[0]);
    }
    Tape::Step step{value.op, value.strict, value.attributes, value.origin, value.region};
    for (const Tensor& operand : value.operands) {
      step.operands.push_back(operand.defined() ? ids_.at(&LazyValue::of(operand)) : add_value({}));
    }
    const auto number = static_cast<std::uint32_t>(tape_.steps.size());
    step.result = static_cast<ValueId>(tape_.values.size());
    if (value.region != nullptr) {
      const Tape& body = value.region->body;
      for (const ValueId output : body.outputs) add_value({.type = body.values[output].type, .step = number});
    } else {
      add_value({.type = Spec(value), .step = number});
    }
    step.end = static_cast<ValueId>(tape_.values.size());
    return tape_.steps.emplace_back(std::move(step)).result;
  }

  const Origin& origin_;
  Tape tape_;
  /// They keep their addresses from being used again.
  Tensors stand_ins_;
  absl::flat_hash_map<const LazyValue*, ValueId> ids_;
};

Origin repeated(Origin origin, int repetitions) {
  constexpr int kMost = std::numeric_limits<std::uint8_t>::max();
  origin.repetition = static_cast<std::uint8_t>(std::min(origin.repetition + repetitions, kMost));
  return origin;
}

}  // namespace

Spec::Spec(const LazyValue& value)
    : defined(true), dtype(value.dtype), shape(value.shape), device(value.device.device()) {}

Spec::Spec(const Tensor& tensor) {
  if (tensor.defined()) *this = Spec(LazyValue::of(tensor));
}

Tensor Spec::zeros(const Origin& origin) const {
  return defined ? record_source(Op::kConstant, dtype, shape, 0, device, origin) : Tensor();
}

std::vector<Spec> specs_of(std::span<const Tensor> tensors) {
  std::vector<Spec> types;
  for (const Tensor& tensor : tensors) types.emplace_back(tensor);
  return types;
}

std::vector<Spec> Tape::types(std::span<const ValueId> ids) const {
  std::vector<Spec> found;
  for (const ValueId id : ids) found.push_back(values[id].type);
  return found;
}

Tensors Tape::with_zeros(std::span<const ValueId> ids, Tensors derivatives, const Origin& origin) const {
  for (std::size_t i = 0; i < ids.size(); ++i) {
    if (!derivatives[i].defined()) derivatives[i] = values[ids[i]].type.zeros(origin);
  }
  return derivatives;
}

Tensors Tape::bind(std::span<const Tensor> given) const {
  Tensors bound;
  bound.reserve(values.size());
  for (const Value& value : values) bound.push_back(value.capture);
  for (std::size_t i = 0; i < arguments.size(); ++i) bound[arguments[i]] = given[i];
  return bound;
}

void Tape::lift_captures(Tensors& given) {
  for (ValueId id = 0; id < values.size(); ++id) {
    if (!is_taped(values[id].capture)) continue;
    given.push_back(std::move(values[id].capture));
    arguments.push_back(id);
  }
}

Tensors pick(std::span<const Tensor> values, std::span<const ValueId> ids) {
  Tensors picked;
  picked.reserve(ids.size());
  for (const ValueId id : ids) picked.push_back(values[id]);
  return picked;
}

Tape trace(std::span<const Spec> arguments, absl::FunctionRef<Tensors(Tensors)> function, const Origin& origin) {
  const DeeperLevel level(origin);
  TapeWriter writer(origin);
  Tensors stand_ins;
  for (const Spec& type : arguments) stand_ins.push_back(writer.add_argument(type));
  const Tensors outputs = function(std::move(stand_ins));
  return std::move(writer).finish(outputs);
}

bool is_taping() { return current_level > kCompileLevel; }

bool is_taped(const Tensor& tensor) { return tensor.defined() && LazyValue::of(tensor).level > kCompileLevel; }

Tensor record_step(const Tape::Step& step, DType dtype, Shape shape, Tensors operands, Attributes attributes,
                   int repetitions) {
  const NumericsScope numerics({.strict = step.strict});
  // As in `record_call`, a call may have a decomposition that is still to be joined to it.
  const auto add = step.op == Op::kCall ? record_unbudgeted : record;
  return add(step.op, dtype, std::move(shape), operands, std::move(attributes), repeated(step.origin, repetitions));
}

Tensors replay_step(const Tape& tape, const Tape::Step& step, Tensors operands, int repetitions) {
  if (step.region != nullptr)
    return record_region(step.region, std::move(operands), repeated(step.origin, repetitions));
  const Spec& type = tape.values[step.result].type;
  Tensors results;
  results.push_back(record_step(step, type.dtype, type.shape, std::move(operands), step.attributes, repetitions));
  return results;
}

Tensors replay(const Tape& tape, std::span<const Tensor> arguments, int repetitions) {
  Tensors values = tape.bind(arguments);
  for (const Tape::Step& step : tape.steps) {
    std::ranges::move(replay_step(tape, step, pick(values, step.operands), repetitions), values.begin() + step.result);
  }
  return values;
}

}  // namespace sinter
