// Which values of a forward pass its backward pass reads, and which it computes again.
#pragma once

#include <vector>

#include "tensor/tape.h"

namespace sinter {

/// What a pullback keeps of a replay's values. It leaves out those that follow cheaply from the rest, since a value
/// that is held gets stored.
Tensors without_cheap_values(const Tape& tape, Tensors values);
/// Records them again.
Tensors with_cheap_values(const Tape& tape, Tensors values);

/// A matmul between a value and its use in the backward pass puts them in different kernels, so the value would have to
/// wait in memory. Where it follows cheaply from others that take no more room, only those wait.
class Recollection {
 public:
  /// `values` are those of a replay of the tape with so many `repetitions`. The tape must outlive this.
  Recollection(const Tape& tape, Tensors values, int repetitions);

  const Tensor& operator[](ValueId id);
  Tensors pick(std::span<const ValueId> ids);
  /// Drops the results of a step that the backward pass has passed.
  void forget(const Tape::Step& step);

 private:
  const Tape& tape_;
  Tensors values_;
  int repetitions_;
  /// Those that are yet to be computed again.
  std::vector<bool> is_due_;
};

}  // namespace sinter
