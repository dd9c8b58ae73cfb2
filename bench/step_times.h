// Where the time of a workload goes.
#pragma once

#include <iosfwd>
#include <vector>

#include "sinter/profile.h"

namespace bench {

/// Prints a line for each kind of step in so many calls, the costliest first. Steps are of one kind if they have the
/// same summary and kernels.
void print_step_times(std::ostream& out, const std::vector<sinter::ProfiledStep>& steps, int calls);

}  // namespace bench
