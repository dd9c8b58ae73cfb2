#include "bench/step_times.h"

#include <functional>
#include <iomanip>
#include <map>
#include <ostream>
#include <sstream>
#include <string>

#include "bench/timing.h"

namespace bench {

void print_step_times(std::ostream& out, const std::vector<sinter::ProfiledStep>& steps, int calls) {
  std::map<std::string, std::vector<double>> seconds_by_kind;
  for (const sinter::ProfiledStep& step : steps) {
    std::string kind = step.provider + ": " + step.summary;
    for (const std::string& kernel : step.kernels) kind += " " + kernel;
    seconds_by_kind[kind].push_back(step.seconds);
  }
  std::multimap<double, std::string, std::greater<>> lines;
  for (const auto& [kind, seconds] : seconds_by_kind) {
    const double count = static_cast<double>(seconds.size()) / calls;
    const double median_us = median(seconds) * 1e6;
    std::ostringstream line;
    line << std::fixed << std::setprecision(1) << std::setw(10) << count * median_us << " us = " << std::setw(6)
         << count << " x " << std::setw(8) << median_us << "  " << kind << '\n';
    lines.emplace(count * median_us, line.str());
  }
  for (const auto& [total, line] : lines) out << line;
}

}  // namespace bench
