// What the reference interpreter says that some tensors ought to be.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <string>
#include <vector>

#include "conformance/reference/inputs.h"
#include "conformance/reference/tolerance.h"
#include "sinter/tensor.h"

namespace sinter::conformance {

/// Make it before the tensors are evaluated: what has been computed by then counts as an input.
class Expectation {
 public:
  /// Each tensor has elements. Nothing is compiled or run on their device.
  explicit Expectation(std::span<const Tensor> outputs);

  /// Computes `actual`, and gives a line for each of its first few elements that are too far from those of this output.
  /// tolerance.h says how close they must be. It is empty if they all are.
  [[nodiscard]] std::string mismatches(std::size_t output, const Tensor& actual) const;

  /// The interpreter's elements, and how far from each a result may be.
  [[nodiscard]] Values values(std::size_t output) const;
  [[nodiscard]] const Tolerances& tolerances(std::size_t output) const { return tolerances_[graph_.outputs[output]]; }

  /// How many of the output's elements could be anything, given what the ops before them leave open.
  [[nodiscard]] std::int64_t open_elements(std::size_t output) const {
    return std::ranges::count(tolerances(output), HUGE_VAL);
  }

  /// The graph as it was recorded.
  [[nodiscard]] const Graph& graph() const { return graph_; }

 private:
  Graph graph_;
  // By node.
  std::vector<Bytes> values_;
  std::vector<Tolerances> tolerances_;
};

}  // namespace sinter::conformance
