// The main function of tests that run once for each value of SINTER_DEVICE.
#include <cstdlib>
#include <iostream>

#include "gtest/gtest.h"
#include "sinter/device.h"
#include "sinter/error.h"

int main(int argc, char** argv) {
  constexpr int kSkipped = 77;  // What CTest is told to read as "skipped", for CUDA alone.
  testing::InitGoogleTest(&argc, argv);
  if (const char* device = std::getenv("SINTER_DEVICE")) {
    try {
      std::cout << "Testing on " << sinter::properties(sinter::Device::parse(device)).name << '\n';
    } catch (const sinter::Error& error) {
      std::cout << error.what() << '\n';
      return error.code() == sinter::ErrorCode::kDeviceUnavailable ? kSkipped : EXIT_FAILURE;
    }
  }
  return RUN_ALL_TESTS();
}
