// Tapes: what a function records from its arguments, kept so that a transform can record it again, or something else.
#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "tensor/record.h"

namespace sinter {

struct Region;

using Tensors = std::vector<Tensor>;
/// A position among a tape's values.
using ValueId = std::uint32_t;

/// All that a function may know of a tensor while it is traced.
struct Spec {
  Spec() = default;
  explicit Spec(const Tensor& tensor);
  explicit Spec(const LazyValue& value);

  /// Whether such a tensor can have a derivative.
  [[nodiscard]] bool varies() const { return defined && is_floating(dtype); }
  /// Undefined if the tensor is.
  [[nodiscard]] Tensor zeros(const Origin& origin) const;

  bool defined = false;
  DType dtype = boolean;
  Shape shape;
  Device device;
};

std::vector<Spec> specs_of(std::span<const Tensor> tensors);

/// A function's ops in an order in which operands come first. Each depends on an argument, and leads to an output.
struct Tape {
  static constexpr std::uint32_t kNoStep = std::numeric_limits<std::uint32_t>::max();

  /// An argument, a step's result, or a capture: a tensor that does not depend on the arguments.
  struct Value {
    Spec type;
    Tensor capture;
    std::uint32_t step = kNoStep;
  };

  /// A primitive, or a region if it has one. Its results are the values from `result` up to `end`.
  struct Step {
    Op op = Op::kCall;
    bool strict = false;
    Attributes attributes;
    Origin origin;
    std::shared_ptr<const Region> region;
    SmallVector<ValueId, 3> operands;
    ValueId result = 0;
    ValueId end = 0;

    [[nodiscard]] int axis() const { return static_cast<int>(attributes[0]); }
  };

  std::vector<Value> values;
  std::vector<Step> steps;
  std::vector<ValueId> arguments;
  std::vector<ValueId> outputs;

  [[nodiscard]] std::vector<Spec> types(std::span<const ValueId> ids) const;
  /// The derivatives of the values `ids`, with zeros recorded for those that are undefined.
  [[nodiscard]] Tensors with_zeros(std::span<const ValueId> ids, Tensors derivatives, const Origin& origin) const;
  /// A place for each value, with the arguments and the captures in theirs.
  [[nodiscard]] Tensors bind(std::span<const Tensor> given) const;
  /// Makes further arguments of the captures that depend on the arguments of an outer transform, and appends them to
  /// `given`.
  void lift_captures(Tensors& given);
};

/// The tensors that `ids` name.
Tensors pick(std::span<const Tensor> values, std::span<const ValueId> ids);
/// Those of a step's results.
inline Tensors results_of(std::span<const Tensor> values, const Tape::Step& step) {
  return {values.begin() + step.result, values.begin() + step.end};
}

/// Calls `function` on stand-ins. Throws `kTracedValue`, naming `origin`, if it uses a tensor of a trace that has
/// ended.
Tape trace(std::span<const Spec> arguments, absl::FunctionRef<Tensors(Tensors)> function, const Origin& origin);

/// Whether this thread is inside `trace`.
bool is_taping();
/// Whether the tensor depends on the arguments of a function that is being taped.
bool is_taped(const Tensor& tensor);

/// Records a primitive step on other operands, with a result of this shape. It goes `repetitions` further as a
/// `Node::repetition`.
Tensor record_step(const Tape::Step& step, DType dtype, Shape shape, Tensors operands, Attributes attributes,
                   int repetitions = 0);
/// Records the step as it is, and gives its results.
Tensors replay_step(const Tape& tape, const Tape::Step& step, Tensors operands, int repetitions = 0);
/// Records the whole tape, and gives all its values.
Tensors replay(const Tape& tape, std::span<const Tensor> arguments, int repetitions = 0);

}  // namespace sinter
