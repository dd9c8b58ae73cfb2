// What `explain` and `bench` find, and its forms for programs and for browsers.
#pragma once

#include <cstdint>
#include <string>

#include "cli/model.h"
#include "sinter/explanation.h"

namespace sinter::cli {

struct Report {
  /// The name of its file.
  std::string model;
  Signature signature;
  Explanation plan;
};

struct Timing {
  double first_seconds = 0;
  /// Of the later calls, each of which is waited for.
  double median_seconds = 0;
  double least_seconds = 0;
  std::int64_t calls = 0;
  /// Launched by each.
  std::int64_t kernels = 0;
};

/// Both are ASCII. A timing takes one line.
std::string json_of(const Report& report);
std::string json_of(const Timing& timing);

/// A page that has no script, and refers to nothing outside itself.
std::string html_of(const Report& report);

}  // namespace sinter::cli
