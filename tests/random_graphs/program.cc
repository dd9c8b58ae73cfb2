#include "tests/random_graphs/program.h"

#include <cctype>
#include <cmath>
#include <map>
#include <sstream>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "tests/random_graphs/forms.h"

namespace sinter::test {
namespace {

std::string literal(double number) {
  if (std::isnan(number)) return "NAN";
  if (std::isinf(number)) return number < 0 ? "-HUGE_VAL" : "HUGE_VAL";
  const std::string digits = absl::StrFormat("%.17g", number);
  return digits.find_first_of(".e") == std::string::npos ? digits + ".0" : digits;
}

// The form's text, with what its names stand for in their places.
std::string text_of(const ProgramStep& step, const std::vector<std::string>& value_names) {
  const Choices& with = step.choices;
  std::map<std::string, std::string> words{{"axis", std::to_string(with.axis)},
                                           {"other", std::to_string(with.other)},
                                           {"i", std::to_string(with.i)},
                                           {"j", std::to_string(with.j)},
                                           {"k", std::to_string(with.k)},
                                           {"shape", "Shape{" + absl::StrJoin(with.shape, ", ") + "}"},
                                           {"axes", "Axes{" + absl::StrJoin(with.axes, ", ") + "}"},
                                           {"dtype", std::string(name(with.dtype))},
                                           {"flag", with.flag ? "true" : "false"},
                                           {"number", literal(with.number)},
                                           {"seed", std::to_string(with.seed)}};
  for (std::size_t n = 0; n < step.operands.size(); ++n) {
    if (step.operands[n] != kNoValue) words[std::string(1, static_cast<char>('a' + n))] = value_names[step.operands[n]];
  }
  std::string text;
  std::string word;
  for (const char letter : std::string(step.form->text) + ' ') {
    if (std::isalnum(letter) != 0 || letter == '_') {
      word += letter;
      continue;
    }
    const bool is_member = text.ends_with('.');
    text += (words.contains(word) && !is_member ? words[word] : word) + letter;
    word.clear();
  }
  text.pop_back();
  return text;
}

}  // namespace

Tensor ProgramStep::record(std::span<const Tensor> values) const {
  const auto operand = [&](int n) { return operands[n] == kNoValue ? Tensor() : values[operands[n]]; };
  return form->record(operand(0), operand(1), operand(2), choices);
}

List RandomProgram::make_inputs() const {
  List inputs;
  for (const ProgramStep& step : steps) {
    if (step.form->is_input()) inputs.push_back(step.record({}));
  }
  return inputs;
}

List RandomProgram::record_all(const List& inputs) const {
  List values;
  auto input = inputs.begin();
  for (const ProgramStep& step : steps) values.push_back(step.form->is_input() ? *input++ : step.record(values));
  return values;
}

List RandomProgram::operator()(const List& inputs) const {
  const List values = record_all(inputs);
  List results;
  for (const int output : outputs) results.push_back(values[output]);
  return results;
}

RandomProgram RandomProgram::pruned() const {
  std::vector<bool> is_needed(steps.size());
  for (const int output : outputs) is_needed[output] = true;
  for (std::size_t n = steps.size(); n-- > 0;) {
    for (const int operand : steps[n].operands) {
      if (is_needed[n] && operand != kNoValue) is_needed[operand] = true;
    }
  }
  RandomProgram kept{.outputs = outputs, .mode = mode, .strict = strict};
  std::vector<int> numbers(steps.size());
  for (std::size_t n = 0; n < steps.size(); ++n) {
    if (!is_needed[n]) continue;
    numbers[n] = static_cast<int>(kept.steps.size());
    for (int& operand : kept.steps.emplace_back(steps[n]).operands)
      operand = operand == kNoValue ? operand : numbers[operand];
  }
  for (int& output : kept.outputs) output = numbers[output];
  return kept;
}

std::string RandomProgram::fault() const {
  const NumericsScope numerics({.strict = strict});
  const testing::AssertionResult result = agrees(mode, *this, make_inputs());
  return result ? "" : result.message();
}

std::string RandomProgram::text() const {
  std::vector<std::string> names;
  std::vector<std::string> inputs;
  std::ostringstream out;
  if (strict) out << "const NumericsScope strict({.strict = true});\n";
  out << "const auto f = [](const List& x) {\n";
  for (const ProgramStep& step : steps) {
    if (step.form->is_input()) {
      names.push_back(absl::StrFormat("x[%d]", inputs.size()));
      inputs.push_back(text_of(step, names));
    } else {
      names.push_back(absl::StrFormat("t%d", names.size() - inputs.size()));
      out << "  const Tensor " << names.back() << " = " << text_of(step, names) << ";\n";
    }
  }
  const auto by_name = [&](std::string* text, int value) { *text += names[value]; };
  out << "  return List{" << absl::StrJoin(outputs, ", ", by_name) << "};\n};\n"
      << "EXPECT_TRUE(agrees(Mode::" << name(mode) << ", f, {" << absl::StrJoin(inputs, ", ") << "}));\n";
  return out.str();
}

}  // namespace sinter::test
