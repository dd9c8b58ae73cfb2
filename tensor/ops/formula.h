// Elementwise primitives with C++ operators, so that a rule reads like its formula.
#pragma once

#include <utility>

#include "tensor/ops/recorder.h"

namespace sinter {

/// A tensor, and the recorder for what is computed from it. Numbers beside it are literals.
class Formula {
 public:
  /// One side of an operator.
  struct Side : Term {
    Side(const Formula& formula) : Term(formula.tensor_), recorder(formula.r_) {}
    Side(long double value) : Term(literal(value)) {}
    Side(Term term) : Term(std::move(term)) {}

    const Recorder* recorder = nullptr;
  };

  Formula(const Recorder& recorder, Tensor tensor) : r_(&recorder), tensor_(std::move(tensor)) {}

  operator Tensor() const { return tensor_; }

  [[nodiscard]] Formula apply(Op op) const { return {*r_, r_->apply(op, tensor_)}; }
  /// One of the two is a formula.
  static Formula apply(Op op, const Side& a, const Side& b) {
    const Recorder& r = a.recorder != nullptr ? *a.recorder : *b.recorder;
    return {r, r.apply(op, a, b)};
  }

  Formula operator-() const { return apply(Op::kNegative); }
  friend Formula operator+(const Side& a, const Side& b) { return apply(Op::kAdd, a, b); }
  friend Formula operator-(const Side& a, const Side& b) { return apply(Op::kSubtract, a, b); }
  friend Formula operator*(const Side& a, const Side& b) { return apply(Op::kMultiply, a, b); }
  friend Formula operator/(const Side& a, const Side& b) { return apply(Op::kDivide, a, b); }
  friend Formula operator<(const Side& a, const Side& b) { return apply(Op::kLess, a, b); }
  friend Formula operator<=(const Side& a, const Side& b) { return apply(Op::kLessEqual, a, b); }
  friend Formula operator&(const Side& a, const Side& b) { return apply(Op::kAnd, a, b); }
  friend Formula operator|(const Side& a, const Side& b) { return apply(Op::kOr, a, b); }
  friend Formula same(const Side& a, const Side& b) { return apply(Op::kEqual, a, b); }
  friend Formula differ(const Side& a, const Side& b) { return apply(Op::kNotEqual, a, b); }
  friend Formula select(const Formula& condition, const Side& a, const Side& b) {
    return {*condition.r_, condition.r_->select(condition.tensor_, a, b)};
  }

 private:
  const Recorder* r_;
  Tensor tensor_;
};

/// The sum of two derivatives, either of which may be undefined for zero.
inline Tensor sum_of(const Recorder& r, Tensor a, Tensor b) {
  if (!a.defined() || !b.defined()) return a.defined() ? std::move(a) : std::move(b);
  return r.apply(Op::kAdd, std::move(a), std::move(b));
}

}  // namespace sinter
