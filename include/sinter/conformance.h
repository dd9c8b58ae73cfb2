// The conformance suite for backends: it compares what one declares with what it does. Link to `sinter::conformance`.
#pragma once

#include <iosfwd>
#include <string>
#include <vector>

#include "sinter/device.h"
#include "sinter/dtype.h"
#include "sinter/export.h"

namespace sinter::conformance {

/// What to check.
struct Options {
  /// The dtypes in which declared ops are run; all of them if it is empty. Undeclared ops are checked in every dtype.
  std::vector<DType> dtypes = {};
};

/// One thing that was checked.
struct Check {
  /// A part of the contract, such as "copies"; a capability, such as "native_bf16"; or an op, as in "add in f32".
  std::string name;
  /// What is wrong, or empty if nothing is.
  std::string failure;

  [[nodiscard]] bool passed() const { return failure.empty(); }
};

/// The outcome of `check_backend`.
struct SINTER_API Report {
  Device device;
  /// In the order in which they ran.
  std::vector<Check> checks;
  /// How many of them ran a declared op.
  int ops_run = 0;

  /// Whether every check passed.
  [[nodiscard]] bool passed() const;
  /// Those that did not.
  [[nodiscard]] std::vector<Check> failures() const;
  /// A line of totals, then each failure with its reason.
  [[nodiscard]] std::string text() const;
};

/// Prints `report.text()`.
SINTER_API std::ostream& operator<<(std::ostream& out, const Report& report);

/// Checks the backend of a device. What the backend throws is a failure in the report. This throws only
/// `kDeviceUnavailable`, and `kInvalidArgument` for a bad option. If the backend breaks the contract for properties,
/// memory or queues, no op is run on it.
///
/// It uses tensors, so register everything first. While it runs it forbids routing, which is a setting of the process.
SINTER_API Report check_backend(Device device, const Options& options = {});

}  // namespace sinter::conformance
