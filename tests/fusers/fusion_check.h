// The checks of the fusion tests: who wins, how many kernels run, and what they compute.
#pragma once

#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "sinter/sinter.h"
#include "tests/support/reference.h"

namespace sinter {

/// A stored tensor that differs from all those before it.
inline Tensor data(const Shape& shape, DType dtype = f32) {
  static std::uint64_t seed = 0;
  return test::random_tensor(shape, dtype, ++seed);
}

/// Whether evaluating `outputs` launches one kernel for each of `providers`, in that order, and gives the
/// interpreter's values.
inline testing::AssertionResult runs_as(const std::vector<Tensor>& outputs, const std::vector<std::string>& providers) {
  const Explanation explanation = explain(outputs);
  std::vector<std::string> winners;
  winners.reserve(explanation.segments.size());
  for (const ExplainedSegment& segment : explanation.segments) winners.push_back(segment.provider);
  if (winners != providers) return testing::AssertionFailure() << "the plan is\n" << explanation;

  const test::Reference reference(outputs);
  const std::int64_t before = stats().kernels_launched;
  eval(outputs).wait();
  if (const std::int64_t launched = stats().kernels_launched - before; launched != std::ssize(providers)) {
    return testing::AssertionFailure() << launched << " kernels were launched for\n" << explanation;
  }
  return reference.matches(outputs) << explanation;
}

/// Whether the summary of the last step has `words`, and evaluating `outputs` gives the interpreter's values.
inline testing::AssertionResult runs_with(const std::string& words, const std::vector<Tensor>& outputs) {
  const Explanation explanation = explain(outputs);
  if (explanation.segments.back().summary.find(words) == std::string::npos) {
    return testing::AssertionFailure() << explanation;
  }
  return test::matches_interpreter(outputs);
}

}  // namespace sinter
