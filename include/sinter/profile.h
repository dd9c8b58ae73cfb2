// A timeline of the steps that a thread runs, by the devices' own clocks.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "sinter/export.h"

namespace sinter {

class RunLog;

/// One run of one step of a plan.
struct ProfiledStep {
  /// `DeviceProperties::name`.
  std::string device;
  std::string provider;
  /// `Operation::summary()`.
  std::string summary;
  /// Its generated kernels, named as a GPU's own profilers show them.
  std::vector<std::string> kernels;
  /// Counts the runs of plans in the profile, from 0.
  int run = 0;
  /// In seconds, from when the profile began.
  double start = 0;
  double seconds = 0;
};

/// While it lives, it times every step that this thread starts, in evaluations and in compiled functions. Of several
/// that a thread has made, only the newest records. It must not be read or destroyed while that thread starts work.
class SINTER_API Profile {
 public:
  Profile();
  ~Profile();
  Profile(const Profile&) = delete;
  Profile& operator=(const Profile&) = delete;

  /// Waits for the steps so far, and gives them in the order in which they were started. A run that failed as a whole
  /// is left out.
  [[nodiscard]] std::vector<ProfiledStep> steps() const;
  /// The same as JSON in the Trace Event Format, for Perfetto or chrome://tracing, with a track for each device.
  [[nodiscard]] std::string chrome_trace() const;

 private:
  std::unique_ptr<RunLog> log_;
};

}  // namespace sinter
