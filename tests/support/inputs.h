// Inputs for tests, and ways to read results back: those of the conformance library.
#pragma once

#include <vector>

#include "conformance/reference/inputs.h"
#include "sinter/settings.h"

namespace sinter::test {

using conformance::bytes_of;
using conformance::random_tensor;
using conformance::special_values;
using conformance::tensor_of;
using conformance::Values;
using conformance::values_of;

/// The dtypes that the default device can compute in.
inline std::vector<DType> supported_dtypes() {
  std::vector<DType> dtypes(std::begin(kAllDTypes), std::end(kAllDTypes));
  if (!properties(default_device()).target.has_f64) std::erase(dtypes, f64);
  return dtypes;
}

}  // namespace sinter::test
