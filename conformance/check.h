// The groups of checks, and what they are written with.
#pragma once

#include <functional>
#include <sstream>
#include <stdexcept>
#include <string>

#include "sinter/conformance.h"
#include "sinter/op.h"

namespace sinter::conformance {

/// Each adds its checks of `report.device`.
void check_contract(Report& report);
void check_generated_code(Report& report);
void check_claims(Report& report);
void check_declared_ops(Report& report, DType dtype);
void check_index_reports(Report& report);
void check_quantized_formats(Report& report);

/// The parts, printed one after another.
template <typename... Parts>
std::string text_of(const Parts&... parts) {
  std::ostringstream text;
  (text << ... << parts);  // NOLINT(bugprone-unintended-char-ostream-output): no caller passes a byte.
  return text.str();
}

/// Ends the check with these words as its failure, unless `condition` holds.
template <typename... Parts>
void require(bool condition, const Parts&... words) {
  if (!condition) throw std::runtime_error(text_of(words...));
}

/// The message of what `body` throws, which is never empty; or empty if it returns.
std::string failure_of(const std::function<void()>& body);

/// Adds a check, which fails if `body` throws.
void run_check(Report& report, std::string name, const std::function<void()>& body);

/// The name of the check of an op, as in "add in f32".
std::string check_name(Op op, DType dtype);

}  // namespace sinter::conformance
