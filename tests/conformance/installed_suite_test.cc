// The built-in backends pass the suite that is installed for others.
#include <cstdlib>
#include <iostream>
#include <span>

#include "gtest/gtest.h"
#include "sinter/capabilities.h"
#include "sinter/conformance.h"
#include "sinter/settings.h"

namespace sinter::conformance {
namespace {

TEST(InstalledSuite, PassesOnTheDefaultDevice) {
  const Device device = default_device();
  // Each dtype takes seconds to compile, and the other tests of this folder cover them all.
  const bool is_gpu = device.kind != DeviceKind::kCpu && !properties(device).is_software;
  Options options;
  if (!is_gpu && std::getenv("SINTER_TEST_EVERY_DTYPE") == nullptr) options.dtypes = {f32};

  const Report report = check_backend(device, options);
  std::cout << report;
  EXPECT_TRUE(report.passed());
  int declared = 0;
  for (const DType dtype : options.dtypes.empty() ? std::span<const DType>(kAllDTypes) : options.dtypes) {
    for (const Op op : kAllOps) declared += capabilities(device).ops.contains(op, dtype) ? 1 : 0;
  }
  EXPECT_EQ(report.ops_run, declared);
}

}  // namespace
}  // namespace sinter::conformance
