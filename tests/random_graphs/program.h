// A random program as data, so that it can be recorded many times, made smaller, and written out as C++.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "tests/random_graphs/agreement.h"

namespace sinter::test {

/// The plain values that a form's text may name. Each form reads only some.
struct Choices {
  int axis = 0;
  int other = 0;
  std::int64_t i = 0;
  std::int64_t j = 0;
  std::int64_t k = 0;
  Shape shape;
  std::vector<int> axes;
  DType dtype = f32;
  bool flag = false;
  double number = 0;
  std::uint64_t seed = 0;
};

struct Form;

inline constexpr int kNoValue = -1;

/// Step number `n` gives value number `n`.
struct ProgramStep {
  const Form* form = nullptr;
  /// The values that its text calls `a`, `b` and `c`.
  std::array<int, 3> operands{kNoValue, kNoValue, kNoValue};
  Choices choices;

  /// `values` are those of the steps before it.
  [[nodiscard]] Tensor record(std::span<const Tensor> values) const;
};

struct RandomProgram {
  std::vector<ProgramStep> steps;
  std::vector<int> outputs;
  Mode mode = Mode::kFused;
  bool strict = false;

  /// Fresh tensors for the steps that are inputs.
  [[nodiscard]] List make_inputs() const;
  /// The value of every step.
  [[nodiscard]] List record_all(const List& inputs) const;
  /// The outputs.
  [[nodiscard]] List operator()(const List& inputs) const;

  /// The same without the steps that no output needs.
  [[nodiscard]] RandomProgram pruned() const;

  /// Why it gives a wrong result on the default device, or nothing if it gives the right one.
  [[nodiscard]] std::string fault() const;
  /// The body of a test that does the same.
  [[nodiscard]] std::string text() const;
};

}  // namespace sinter::test
