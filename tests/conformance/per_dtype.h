// Running a test once for each dtype of a set.
#pragma once

#include <algorithm>
#include <vector>

#include "gtest/gtest.h"
#include "sinter/op.h"
#include "tests/support/inputs.h"

namespace sinter::test {

/// Skips a dtype that the device does not have.
class PerDType : public testing::TestWithParam<DType> {
 protected:
  static DType dtype() { return GetParam(); }

  void SetUp() override {
    if (std::ranges::count(supported_dtypes(), dtype()) == 0) GTEST_SKIP() << "the device has no " << dtype();
  }
};

/// The parameters for `INSTANTIATE_TEST_SUITE_P`.
inline auto dtypes_in(DTypeSet set) {
  std::vector<DType> dtypes;
  for (const DType dtype : kAllDTypes) {
    if (contains(set, dtype)) dtypes.push_back(dtype);
  }
  return testing::ValuesIn(dtypes);
}

}  // namespace sinter::test
