#include "conformance/check.h"

#include <algorithm>
#include <utility>

#include "sinter/error.h"
#include "sinter/routing.h"

namespace sinter::conformance {
namespace {

// With routing, the CPU would quietly do what the backend cannot.
class RoutingForbidden {
 public:
  RoutingForbidden() { set_routing({.allowed = false}); }
  RoutingForbidden(const RoutingForbidden&) = delete;
  RoutingForbidden& operator=(const RoutingForbidden&) = delete;
  ~RoutingForbidden() { set_routing(previous_); }

 private:
  Routing previous_ = routing();
};

}  // namespace

std::string failure_of(const std::function<void()>& body) {
  try {
    body();
    return {};
  } catch (const std::exception& error) {
    return *error.what() != '\0' ? error.what() : "it throws an exception without a message";
  } catch (...) {
    return "it throws something that is not a std::exception";
  }
}

void run_check(Report& report, std::string name, const std::function<void()>& body) {
  report.checks.push_back({std::move(name), failure_of(body)});
}

std::string check_name(Op op, DType dtype) { return text_of(info(op).name, " in ", dtype); }

Report check_backend(Device device, const Options& options) {
  if (!std::ranges::all_of(options.dtypes, is_valid)) {
    throw Error(ErrorCode::kInvalidArgument, "check_backend: one of the options' dtypes is not valid");
  }
  properties(device);  // A device that is not there is the caller's mistake, and no finding.

  Report report{.device = device};
  check_contract(report);
  const bool can_run_ops = report.passed();  // Otherwise each would fail for the same cause, or crash.
  check_claims(report);
  if (!can_run_ops) return report;

  const RoutingForbidden forbidden;
  check_generated_code(report);
  check_index_reports(report);
  check_quantized_formats(report);
  for (const DType dtype : kAllDTypes) {
    if (options.dtypes.empty() || std::ranges::count(options.dtypes, dtype) != 0) check_declared_ops(report, dtype);
  }
  return report;
}

}  // namespace sinter::conformance
