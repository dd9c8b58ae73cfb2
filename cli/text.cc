#include "cli/text.h"

#include <iomanip>
#include <sstream>

namespace sinter::cli {
namespace {

std::string with_unit(double value, int decimals, std::string_view unit) {
  std::ostringstream out;
  out << std::fixed << std::setprecision(decimals) << value << ' ' << unit;
  return out.str();
}

}  // namespace

std::string duration_text(double seconds) {
  if (seconds >= 1) return with_unit(seconds, 2, "s");
  return seconds >= 1e-3 ? with_unit(seconds * 1e3, 2, "ms") : with_unit(seconds * 1e6, 2, "us");
}

std::string bytes_text(std::int64_t bytes) {
  constexpr double kKiB = 1024;
  const auto amount = static_cast<double>(bytes);
  if (amount >= kKiB * kKiB) return with_unit(amount / (kKiB * kKiB), 1, "MiB");
  return amount >= kKiB ? with_unit(amount / kKiB, 1, "KiB") : count_text(bytes, "byte");
}

std::string count_text(std::int64_t count, std::string_view noun) {
  return std::to_string(count) + " " + std::string(noun) + (count == 1 ? "" : "s");
}

void append_item(std::string& list, std::string_view item, std::string_view separator) {
  if (!list.empty()) list += separator;
  list += item;
}

}  // namespace sinter::cli
