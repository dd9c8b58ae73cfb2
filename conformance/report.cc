// Reading and printing a report.
#include <algorithm>
#include <iterator>

#include "conformance/check.h"

namespace sinter::conformance {

bool Report::passed() const { return std::ranges::all_of(checks, &Check::passed); }

std::vector<Check> Report::failures() const {
  std::vector<Check> failed;
  std::ranges::remove_copy_if(checks, std::back_inserter(failed), &Check::passed);
  return failed;
}

std::string Report::text() const {
  const std::vector<Check> failed = failures();
  std::string text =
      text_of(device, failed.empty() ? " conforms: " : " does not conform: ", checks.size() - failed.size(), " of ",
              checks.size(), " checks pass; declared ops run: ", ops_run, '\n');
  for (const Check& check : failed) {
    text += text_of("FAILED ", check.name, ": ", check.failure, check.failure.ends_with('\n') ? "" : "\n");
  }
  return text;
}

std::ostream& operator<<(std::ostream& out, const Report& report) { return out << report.text(); }

}  // namespace sinter::conformance
