// Forward mode: the Taylor series of a tape's outputs along a curve of its arguments. The first term is a tangent.
#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "tensor/tape.h"

namespace sinter {

/// Linear ops pass each coefficient on, and products and quotients have recurrences. Any other op's result y has the
/// derivative that its rule gives from its operands, their derivatives and y. That rule is a tape too, and its series
/// to one order less gives y's. So no op needs more than its first derivative, and the work is polynomial in the order.
class Expansion {
 public:
  /// Records the values at `point`. The tape must outlive this.
  Expansion(const Tape& tape, std::span<const Tensor> point, int repetitions = 0);
  ~Expansion();
  Expansion(const Expansion&) = delete;
  Expansion& operator=(const Expansion&) = delete;

  /// The outputs' coefficients of the last order that was reached. One that is undefined is zero.
  [[nodiscard]] Tensors outputs() const { return pick(terms_.back(), tape_.outputs); }
  /// Goes to the next order, given the arguments' coefficients. Once one is undefined, all its later ones must be.
  Tensors advance(std::span<const Tensor> coefficients);

 private:
  struct Inner;

  [[nodiscard]] std::size_t order() const { return terms_.size() - 1; }
  [[nodiscard]] Tensors coefficients_for(const Tape::Step& step, std::size_t order) const;
  Tensors expand(const Tape::Step& step);
  [[nodiscard]] Tensor expand_product(const Tape::Step& step) const;
  [[nodiscard]] Tensor expand_quotient(const Tape::Step& step) const;
  Tensors expand_body(const Tape::Step& step);
  Tensors expand_rule(const Tape::Step& step);

  const Tape& tape_;
  int repetitions_;
  /// Whether the value's derivative reaches an output.
  std::vector<bool> is_needed_;
  /// By order, and then by value.
  std::vector<Tensors> terms_;
  std::map<const Tape::Step*, std::unique_ptr<Inner>> inner_;
};

}  // namespace sinter
