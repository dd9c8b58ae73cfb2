// Random programs, for finding the combinations of ops that nobody thought to test.
#pragma once

#include <cstdint>

#include "tests/random_graphs/program.h"

namespace sinter::test {

/// The same seed gives the same program on every machine, unless the default device lacks f64.
RandomProgram random_program(std::uint64_t seed);

/// Its outputs, still pending, from fresh inputs.
inline List record_random_program(std::uint64_t seed) {
  const RandomProgram program = random_program(seed);
  return program(program.make_inputs());
}

}  // namespace sinter::test
