#include "tensor/transforms/batching.h"

#include <algorithm>
#include <utility>

#include "sinter/settings.h"
#include "tensor/ops/recorder.h"
#include "tensor/region.h"

namespace sinter {
namespace {

Shape with_batch(Shape shape, std::int64_t size) {
  shape.insert(shape.begin(), size);
  return shape;
}

Tensors slice_of(const Tensors& all, std::size_t first, std::size_t count) {
  const std::span part = std::span(all).subspan(first, count);
  return {part.begin(), part.end()};
}

// A rule for one member, as one for all. An input that serves all members gets the sum of their cotangents.
Region::Backward batch_rule(const Region::Backward& rule, const std::vector<bool>& is_batched, std::int64_t size,
                            Origin origin) {
  return [=](const Tensors& inputs, const Tensors& results, const Tensors& cotangents) {
    Tensors all = inputs;
    for (const Tensors* more : {&results, &cotangents}) all.insert(all.end(), more->begin(), more->end());
    std::vector<bool> flags = is_batched;
    flags.resize(all.size(), true);
    std::vector<Spec> members = specs_of(all);
    for (std::size_t i = 0; i < all.size(); ++i) {
      if (flags[i] && members[i].defined) members[i].shape.erase(members[i].shape.begin());
    }
    const auto for_one = [&](const Tensors& given) {
      return rule(slice_of(given, 0, inputs.size()), slice_of(given, inputs.size(), results.size()),
                  slice_of(given, inputs.size() + results.size(), results.size()));
    };
    Tensors terms = replay_batched(trace(members, for_one, origin), all, flags, size);
    for (std::size_t i = 0; i < terms.size(); ++i) {
      if (flags[i] || !terms[i].defined()) continue;
      terms[i] = Recorder(terms[i].device(), origin).reduce(Op::kSum, terms[i], {0}, false);
    }
    return terms;
  };
}

class Batch {
 public:
  Batch(const Tape& tape, std::span<const Tensor> arguments, const std::vector<bool>& is_batched, std::int64_t size)
      : tape_(tape), size_(size), values_(tape.bind(arguments)), is_batched_(tape.values.size()) {
    for (std::size_t i = 0; i < arguments.size(); ++i) is_batched_[tape.arguments[i]] = is_batched[i];
  }

  Tensors run() && {
    // A registered kernel takes one member at a time, so a decomposition is better where there is one.
    std::vector<bool> has_other_way(values_.size());
    for (const Tape::Step& step : tape_.steps) {
      if (step.op == Op::kEither) has_other_way[step.operands[1]] = true;
    }
    for (const Tape::Step& step : tape_.steps) {
      const bool varies = std::ranges::any_of(step.operands, [&](ValueId id) { return is_batched_[id]; });
      std::fill(is_batched_.begin() + step.result, is_batched_.begin() + step.end, varies);
      const NumericsScope numerics({.strict = step.strict});
      if (!varies) {
        std::ranges::move(replay_step(tape_, step, pick(values_, step.operands)), values_.begin() + step.result);
      } else if (step.region != nullptr) {
        std::ranges::move(region(step), values_.begin() + step.result);
      } else if (!has_other_way[step.result]) {
        values_[step.result] = primitive(step, {type(step.result).device, step.origin});
      }
    }
    Tensors outputs;
    for (const ValueId id : tape_.outputs)
      outputs.push_back(type(id).defined ? whole({type(id).device, {}}, id) : Tensor());
    return outputs;
  }

 private:
  [[nodiscard]] const Spec& type(ValueId id) const { return tape_.values[id].type; }
  [[nodiscard]] Shape shape(ValueId id) const { return with_batch(type(id).shape, size_); }
  [[nodiscard]] Tensor whole(const Recorder& r, ValueId id) const { return r.broadcast(values_[id], shape(id)); }

  [[nodiscard]] Tensor primitive(const Tape::Step& step, const Recorder& r) const {
    if (step.op == Op::kEither) return values_[step.operands[0]];
    if (step.op == Op::kCall) return member_by_member(step, r);
    if (checks_indices(step.op) && is_batched_[step.operands[1]]) return with_own_indices(step, r);
    if (step.op == Op::kMatmul && type(step.result).shape.size() == 2) {
      if (!is_batched_[step.operands[1]]) return by_one_matrix(r, values_[step.operands[0]], values_[step.operands[1]]);
      if (!is_batched_[step.operands[0]]) {
        const Tensor turned = r.permute(values_[step.operands[1]], {0, 2, 1});
        return r.permute(by_one_matrix(r, turned, r.permute(values_[step.operands[0]], {1, 0})), {0, 2, 1});
      }
    }

    Tensors operands;
    for (const ValueId id : step.operands) {
      operands.push_back(checks_indices(step.op) && operands.size() == 1 ? values_[id] : whole(r, id));
    }
    Attributes attributes = step.attributes;
    if (step.op == Op::kView) {
      attributes.insert(attributes.begin() + 1, element_count(type(step.operands[0]).shape));
    } else if (info(step.op).op_class == OpClass::kReduction) {
      attributes[0] <<= 1;
    } else if (!attributes.empty() && step.op != Op::kDequantize) {
      ++attributes[0];
    }
    return record_step(step, type(step.result).dtype, shape(step.result), std::move(operands), std::move(attributes));
  }

  [[nodiscard]] Tensor by_one_matrix(const Recorder& r, const Tensor& left, const Tensor& matrix) const {
    const std::int64_t rows = left.shape()[1];
    const Tensor product = r.matmul(r.reshape(left, {size_ * rows, left.shape()[2]}), matrix);
    return r.reshape(product, {size_, rows, matrix.shape()[1]});
  }

  // The members are laid end to end along the axis, and each one's indices move to its part.
  [[nodiscard]] Tensor with_own_indices(const Tape::Step& step, const Recorder& r) const {
    const int axis = step.axis();
    const ValueId x = step.operands[0];
    const int rank = static_cast<int>(type(x).shape.size()) + 1;
    const auto end_to_end = [&](ValueId id) {
      Shape joined = type(id).shape;
      joined[axis] *= size_;
      return r.reshape(r.permute(whole(r, id), inward(rank, axis)), joined);
    };
    const Tensor& given = values_[step.operands[1]];
    Tensor indices = r.reshape(given, {given.size()});
    Tensor result;
    if (step.op == Op::kTake && !is_batched_[x]) {
      result = r.take(values_[x], std::move(indices), axis);
    } else {
      // Taking them from the list of all checks them against one member's extent.
      Shape line = type(x).shape;
      const std::int64_t extent = line[axis];
      std::ranges::fill(line, 1);
      line[axis] = extent;
      indices = r.reshape(r.take(r.iota(line), std::move(indices), axis), given.shape());
      indices = r.apply(Op::kAdd, std::move(indices), r.apply(Op::kMultiply, r.iota({size_, 1}), argument(extent)));
      indices = r.reshape(std::move(indices), {given.size()});
      result = step.op == Op::kTake ? r.take(end_to_end(x), std::move(indices), axis)
                                    : r.scatter(end_to_end(x), std::move(indices), end_to_end(step.operands[2]), axis);
    }
    Shape apart = type(step.result).shape;
    apart.insert(apart.begin() + axis, size_);
    return r.permute(r.reshape(std::move(result), apart), outward(rank, axis));
  }

  [[nodiscard]] Tensor member_by_member(const Tape::Step& step, const Recorder& r) const {
    Tensors results;
    for (std::int64_t member = 0; member < size_; ++member) {
      Tensors operands = pick(values_, step.operands);
      for (std::size_t i = 0; i < operands.size(); ++i) {
        const Shape& own = type(step.operands[i]).shape;
        if (!is_batched_[step.operands[i]]) continue;
        operands[i] = r.view(operands[i], {own, contiguous_strides(own), member * element_count(own)});
      }
      results.push_back(r.reshape(replay_step(tape_, step, operands).front(), with_batch(type(step.result).shape, 1)));
    }
    return r.concat(std::move(results), 0);
  }

  [[nodiscard]] Tensors region(const Tape::Step& step) const {
    const Region& old = *step.region;
    std::vector<bool> flags;
    for (const ValueId id : step.operands) flags.push_back(is_batched_[id]);
    Region batched{.kind = old.kind, .ruled = old.ruled};
    if (old.backward) batched.backward = batch_rule(old.backward, flags, size_, step.origin);
    const auto body = [&](const Tensors& inputs) { return replay_batched(old.body, inputs, flags, size_); };
    return record_region(std::move(batched), pick(values_, step.operands), body, step.origin);
  }

  const Tape& tape_;
  std::int64_t size_;
  Tensors values_;
  std::vector<bool> is_batched_;
};

}  // namespace

Tensors replay_batched(const Tape& tape, std::span<const Tensor> arguments, const std::vector<bool>& is_batched,
                       std::int64_t size) {
  if (size > 0) return Batch(tape, arguments, is_batched, size).run();
  Tensors outputs;
  for (const ValueId id : tape.outputs) {
    Spec type = tape.values[id].type;
    type.shape = with_batch(type.shape, 0);
    outputs.push_back(type.zeros({}));
  }
  return outputs;
}

}  // namespace sinter
