// Random programs, for finding the combinations of ops that nobody thought to test.
#pragma once

#include <cstdint>
#include <vector>

#include "sinter/tensor.h"

namespace sinter::test {

/// The outputs of a random program, still pending.
struct RandomProgram {
  std::vector<Tensor> outputs;
  /// Whether it adds floats up in a reduction or a product, whose order is the kernel's choice.
  bool accumulates = false;
};

/// Records the program for `seed`, with fresh inputs. The same seed gives the same program everywhere.
RandomProgram record_random_program(std::uint64_t seed);

}  // namespace sinter::test
