// Random programs against the interpreter. SINTER_TEST_SEED is the first seed, and SINTER_TEST_GRAPHS how many are run.
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <set>
#include <string>

#include "gmock/gmock.h"
#include "tensor/record.h"
#include "tests/random_graphs/forms.h"
#include "tests/random_graphs/generator.h"
#include "tests/random_graphs/shrinking.h"
#include "tests/support/reference.h"

namespace sinter::test {
namespace {

// About a minute in all where the CPU and lavapipe are the devices.
constexpr std::uint64_t kUsualGraphs = 250;
constexpr std::uint64_t kUsualSoftwareGraphs = 80;
constexpr std::uint64_t kGraphsPerReport = 1000;

std::uint64_t setting(const char* variable, std::uint64_t otherwise) {
  const char* text = std::getenv(variable);
  return text != nullptr ? std::stoull(text) : otherwise;
}

// A crash cannot be shrunk, but it can say which program it was.
std::string last_words;
void say_last_words(int signal) {
  [[maybe_unused]] const auto written = write(STDERR_FILENO, last_words.data(), last_words.size());
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

// What two faults must share to count as one while shrinking: that both are wrong results, or how the errors start.
std::string kind_of(const std::string& fault) {
  constexpr std::size_t kTellingLetters = 32;
  if (fault.empty()) return fault;
  return fault.starts_with("it throws") ? fault.substr(0, kTellingLetters) : "wrong";
}

TEST(RandomGraphs, MatchTheInterpreter) {
  const std::uint64_t first = setting("SINTER_TEST_SEED", 0);
  const std::uint64_t count =
      setting("SINTER_TEST_GRAPHS", properties(default_device()).is_software ? kUsualSoftwareGraphs : kUsualGraphs);
  for (const int signal : {SIGSEGV, SIGABRT, SIGFPE, SIGILL, SIGTERM}) std::signal(signal, say_last_words);
  for (std::uint64_t seed = first; seed < first + count; ++seed) {
    const RandomProgram program = random_program(seed);
    last_words = "SINTER_TEST_SEED=" + std::to_string(seed) + " was running:\n" + program.text();
    if (const std::string kind = kind_of(program.fault()); !kind.empty()) {
      const RandomProgram least =
          shrink(program, [&](const RandomProgram& other) { return kind_of(other.fault()) == kind; });
      ADD_FAILURE() << "SINTER_TEST_SEED=" << seed << " shrinks to\n" << least.text() << least.fault();
    }
    if ((seed - first + 1) % kGraphsPerReport == 0)
      std::cout << seed - first + 1 << " done" << std::endl;  // NOLINT(performance-avoid-endl)
  }
  last_words.clear();
  std::cout << comparisons.elements << " elements were compared, of which " << comparisons.open
            << " could be anything\n";
  if (count >= kUsualSoftwareGraphs) {
    EXPECT_LT(comparisons.open, comparisons.elements / 5);
  }
}

TEST(RandomGraphs, HaveEveryFormPrimitiveDTypeAndMode) {
  if (default_device() != Device::cpu()) GTEST_SKIP() << "it computes nothing";
  constexpr std::uint64_t kEnoughPrograms = 2500;
  std::set<std::string_view> missing;
  for (const std::span<const Form> family : form_families()) {
    for (const Form& form : family) missing.insert(form.text);
  }
  for (const Form& form : source_forms()) missing.insert(form.text);
  for (const Op op : kAllOps) {
    if (info(op).op_class != OpClass::kNamed) missing.insert(info(op).name);
  }
  for (const DType dtype : kAllDTypes) missing.insert(name(dtype));
  for (int mode = 0; mode < kModes; ++mode) missing.insert(name(static_cast<Mode>(mode)));

  for (std::uint64_t seed = 0; seed < kEnoughPrograms && !missing.empty(); ++seed) {
    const RandomProgram program = random_program(seed);
    missing.erase(name(program.mode));
    for (const ProgramStep& step : program.steps) missing.erase(step.form->text);
    List outputs = program(program.make_inputs());
    std::erase_if(outputs, [](const Tensor& x) { return x.size() == 0; });
    if (outputs.empty()) continue;
    for (const Node& node : snapshot(outputs).graph.nodes) {
      missing.erase(info(node.op).name);
      missing.erase(name(node.dtype));
    }
  }
  EXPECT_THAT(missing, testing::IsEmpty());
}

// A stand-in for a fault: the floor of an axis of more than four elements.
bool has_long_floor(const RandomProgram& program) {
  const List values = program.record_all(program.make_inputs());
  return std::ranges::any_of(program.steps, [&](const ProgramStep& step) {
    return step.form->text == "floor(a)" &&
           std::ranges::any_of(values[step.operands[0]].shape(), [](auto n) { return n > 4; });
  });
}

TEST(RandomGraphs, ShrinkToTheLinesThatFail) {
  std::uint64_t seed = 0;
  while (random_program(seed).steps.size() < 8 || !has_long_floor(random_program(seed))) ++seed;
  const RandomProgram least = shrink(random_program(seed), has_long_floor);
  EXPECT_THAT(least.text(), testing::MatchesRegex("const auto f = \\[\\]\\(const List& x\\) \\{\n"
                                                  "  const Tensor t0 = floor\\(x\\[0\\]\\);\n"
                                                  "  return List\\{t0\\};\n\\};\n"
                                                  "EXPECT_TRUE\\(agrees\\(Mode::kFused, f, \\{random_tensor\\(Shape\\{"
                                                  "(1, )*[5-7](, [15-7])*\\}, [a-z0-9]+, [0-9]+\\)\\}\\)\\);\n"));
}

TEST(RandomGraphs, NoticeAFunctionThatGivesSomethingElseWhenItIsTraced) {
  for (const Mode mode : {Mode::kOpByOp, Mode::kCompiled, Mode::kVmap}) {
    int calls = 0;
    EXPECT_FALSE(agrees(mode, [&](const List& x) { return List{x[0] + ++calls}; }, {random_tensor({3}, f32, 1)}))
        << name(mode);
  }
}

}  // namespace
}  // namespace sinter::test
