#include "tests/random_graphs/shrinking.h"

#include <algorithm>
#include <set>

#include "tests/random_graphs/forms.h"

namespace sinter::test {
namespace {

bool can_be_recorded(const RandomProgram& program) {
  try {
    return !program(program.make_inputs()).empty();
  } catch (const Error&) {
    return false;
  }
}

RandomProgram with_extent(RandomProgram program, std::int64_t from, std::int64_t to) {
  for (ProgramStep& step : program.steps) {
    Choices& with = step.choices;
    std::ranges::replace(with.shape, from, to);
    if (with.k == from) with.k = to;
    // Indices stay within their axis.
    if (step.form == &kRangedInput && with.j == from) std::tie(with.i, with.j) = std::pair(std::max(with.i, -to), to);
    if (!step.form->is_input() && with.i < from) with.i = std::min(with.i, to - 1);
  }
  return program;
}

// The boldest first. Each is smaller in some way and larger in none, so shrinking ends.
std::vector<RandomProgram> smaller_than(const RandomProgram& program) {
  std::vector<RandomProgram> all;
  const auto changed = [&]() -> RandomProgram& { return all.emplace_back(program); };
  const List values = program.record_all(program.make_inputs());
  const int count = static_cast<int>(program.steps.size());
  if (program.mode != Mode::kFused) changed().mode = Mode::kFused;
  if (program.strict) changed().strict = false;
  for (int value = 0; value < count; ++value) {
    if (!program.steps[value].form->is_input() && program.outputs != std::vector{value}) changed().outputs = {value};
  }
  for (const int output : program.outputs) std::erase(changed().outputs, output);
  for (int value = count; value-- > 0;) {
    const ProgramStep& step = program.steps[value];
    const Choices input{.j = 4, .shape = values[value].shape(), .dtype = values[value].dtype()};
    if (step.form == &kSpecialInput || !step.form->is_input())
      changed().steps[value] = {.form = &kRandomInput, .choices = input};
    if (step.form->is_input()) continue;
    changed().steps[value] = {.form = &kSpecialInput, .choices = input};
    for (const int operand : step.operands) {
      if (operand == kNoValue) continue;
      RandomProgram& without = changed();
      for (ProgramStep& user : without.steps) std::ranges::replace(user.operands, value, operand);
      std::ranges::replace(without.outputs, value, operand);
    }
  }
  std::set<std::int64_t, std::greater<>> extents;
  for (const ProgramStep& step : program.steps) {
    if (step.form->is_input()) extents.insert(step.choices.shape.begin(), step.choices.shape.end());
  }
  for (const std::int64_t extent : extents) {
    for (const std::int64_t smaller : std::set<std::int64_t>{1, 2, 3, (extent / 2) + 1}) {
      if (smaller < extent) all.push_back(with_extent(program, extent, smaller));
    }
  }
  return all;
}

}  // namespace

RandomProgram shrink(RandomProgram program, const std::function<bool(const RandomProgram&)>& fails) {
  const auto still_fails = [&](const RandomProgram& other) {
    const RandomProgram candidate = other.pruned();
    return can_be_recorded(candidate) && fails(candidate);
  };
  for (;;) {
    const std::vector<RandomProgram> candidates = smaller_than(program);
    const auto found = std::ranges::find_if(candidates, still_fails);
    if (found == candidates.end()) return program;
    program = found->pruned();
  }
}

}  // namespace sinter::test
