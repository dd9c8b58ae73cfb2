#include "io/quote.h"

#include <cstddef>

#include "nlohmann/json.hpp"

namespace sinter {
namespace {

constexpr std::size_t kMaxQuotedBytes = 200;  // Longer than any real tensor's name.

}  // namespace

std::string quote(std::string_view text) {
  const nlohmann::json shown =
      std::string(text.substr(0, kMaxQuotedBytes)) + (text.size() > kMaxQuotedBytes ? "..." : "");
  return shown.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace sinter
