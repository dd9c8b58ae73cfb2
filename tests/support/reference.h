// Comparing tensors with the reference interpreter.
#pragma once

#include <atomic>
#include <span>
#include <vector>

#include "conformance/reference/expectation.h"
#include "gtest/gtest.h"
#include "tensor/record.h"
#include "tests/support/inputs.h"

namespace sinter::test {

/// What some tensors ought to be. Make it before they are evaluated: what has been computed by then counts as an input.
class Reference {
 public:
  explicit Reference(std::span<const Tensor> outputs);

  /// Evaluates the tensors together and compares them, one to one, with those that this was made from. They may be the
  /// same tensors, or the same ops recorded again. tolerance.h says how close they must be.
  [[nodiscard]] testing::AssertionResult matches(std::span<const Tensor> outputs) const;

  /// The graph as it was recorded.
  [[nodiscard]] const Graph& graph() const { return expected_.graph(); }

 private:
  conformance::Expectation expected_;
};

/// The elements that this process has compared, and those among them that no value would have failed.
struct Comparisons {
  std::atomic<std::int64_t> elements;
  std::atomic<std::int64_t> open;
};
inline Comparisons comparisons;

/// Evaluates tensors that are still pending, together, and compares them with the interpreter.
testing::AssertionResult matches_interpreter(const std::vector<Tensor>& outputs);

/// The interpreter's elements for a pending tensor. Nothing is compiled or run on the device.
Values interpreted(const Tensor& x);

/// Whether the numbers are the same, the signs of zeros included. NaN is the same as NaN.
testing::AssertionResult same_values(const Values& actual, const Values& expected);

}  // namespace sinter::test
