// Comparing ops with the results that scripts/make_op_fixtures.py had PyTorch store in data/.
//
//   expect_same_as_pytorch("compositions", {
//       {"tril", [](In x) { return tril(x[0], 1); }},
//       {"chunk", [](In x) { return chunk(x[0], 3); }},
//   });
#pragma once

#include <functional>
#include <initializer_list>
#include <string_view>
#include <utility>
#include <vector>

#include "sinter/tensor.h"

namespace sinter::test {

/// The stored inputs of a case, on the default device.
using In = const std::vector<Tensor>&;

/// What a case gives: one tensor or several.
struct Out {
  Out(Tensor one) : tensors{std::move(one)} {}
  Out(std::vector<Tensor> several) : tensors(std::move(several)) {}
  Out(std::initializer_list<Tensor> several) : tensors(several) {}

  std::vector<Tensor> tensors;
};

/// The counterpart of the stored case of that name.
struct PyTorchCase {
  std::string_view name;
  std::function<Out(In)> function;
};

/// Fails the test unless the cases are exactly those of data/`family`.safetensors, and give the stored shapes, dtypes
/// and values. Floats may differ by the default tolerances of `torch.testing.assert_close`. All are evaluated together,
/// so that their kernels compile in parallel. A case with a dtype that the device lacks is left out.
void expect_same_as_pytorch(std::string_view family, const std::vector<PyTorchCase>& cases);

}  // namespace sinter::test
