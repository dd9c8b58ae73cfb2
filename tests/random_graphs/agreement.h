// The ways to run a function of tensors, each compared with the reference interpreter.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "gtest/gtest.h"
#include "sinter/sinter.h"
#include "tests/support/inputs.h"

namespace sinter::test {

using List = std::vector<Tensor>;
using ListFunction = std::function<List(const List&)>;

enum class Mode : std::uint8_t {
  kFused,     ///< One evaluation, which may overwrite the inputs.
  kInTurn,    ///< An evaluation for each output, the last first.
  kOpByOp,    ///< Without fusion too. In strict mode both ways must give the same bits, unless floats are added up.
  kCompiled,  ///< Twice through `compile`, with other elements the second time.
  kVmap,      ///< For a batch of two, against the function of each member.
  kVjp,       ///< This and the rest compare what the transform records with the interpreter's result for just that.
  kCheckpoint,
  kJvp,
  kHvp,
  kTaylor,
  kJacobian,  ///< The sparse matrix against the dense one, which has an interpreted row for each element of an input.
  kHessian,
};
inline constexpr int kModes = static_cast<int>(Mode::kHessian) + 1;
/// As it is spelled in code.
std::string_view name(Mode mode);

/// Whether running `function` in this way gives what the interpreter does. The inputs are stored tensors. It throws
/// only what recording the function itself throws.
testing::AssertionResult agrees(Mode mode, const ListFunction& function, List inputs);

/// As `random_tensor`, with one of `special_values` for about every `period`-th element.
Tensor special_tensor(const Shape& shape, DType dtype, std::uint64_t seed, int period);
/// Blocks of random bits, but for finite scales. `format` is a position in `kAllQuantFormats`.
QuantizedTensor random_blocks(const Shape& shape, std::int64_t format, std::uint64_t seed);

}  // namespace sinter::test
