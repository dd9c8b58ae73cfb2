// Random programs, run fused and op by op, against the interpreter and each other.
// SINTER_TEST_SEED is the first seed, and SINTER_TEST_GRAPHS how many programs each test runs.
#include "tests/conformance/random_graph.h"

#include <cstdlib>
#include <string>

#include "gtest/gtest.h"
#include "sinter/sinter.h"
#include "tests/support/reference.h"

namespace sinter::test {
namespace {

// Each costs about a dozen kernels, most of them for running it op by op.
constexpr std::uint64_t kDefaultGraphs = 8;

std::uint64_t setting(const char* variable, std::uint64_t otherwise) {
  const char* text = std::getenv(variable);
  return text != nullptr ? std::stoull(text) : otherwise;
}

void check_program(std::uint64_t seed) {
  const RandomProgram fused = record_random_program(seed);
  const RandomProgram unfused = record_random_program(seed);
  const Reference reference(fused.outputs);
  SCOPED_TRACE(testing::Message() << "SINTER_TEST_SEED=" << seed << '\n' << reference.graph());

  EXPECT_TRUE(reference.matches(fused.outputs)) << "when fused";
  const FusionScope op_by_op(false);
  EXPECT_TRUE(reference.matches(unfused.outputs)) << "op by op";
  if (!current_numerics().strict || fused.accumulates) return;
  for (std::size_t i = 0; i < fused.outputs.size(); ++i) {
    EXPECT_TRUE(same_values(values_of(fused.outputs[i]), values_of(unfused.outputs[i]))) << "output " << i;
  }
}

void check_programs(Numerics numerics, std::uint64_t default_seed) {
  const NumericsScope scope(numerics);
  const std::uint64_t first = setting("SINTER_TEST_SEED", default_seed);
  for (std::uint64_t i = 0; i < setting("SINTER_TEST_GRAPHS", kDefaultGraphs); ++i) {
    EXPECT_NO_THROW(check_program(first + i)) << "SINTER_TEST_SEED=" << first + i;
  }
}

TEST(RandomGraphs, MatchTheInterpreter) { check_programs({}, 0); }

TEST(RandomGraphs, InStrictModeFusionChangesNoBit) { check_programs({.strict = true}, kDefaultGraphs); }

}  // namespace
}  // namespace sinter::test
