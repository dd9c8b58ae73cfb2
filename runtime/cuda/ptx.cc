#include "runtime/cuda/ptx.h"

#include <algorithm>

#include "absl/strings/ascii.h"

namespace sinter::cuda {
namespace {

/// Splits PTX into names, directives and single marks, and leaves out comments and strings.
class Tokens {
 public:
  explicit Tokens(ByteView ptx) : rest_(reinterpret_cast<const char*>(ptx.data()), ptx.size()) {}

  /// Empty at the end.
  std::string_view next() {
    while (skip("//", "\n") || skip("/*", "*/") || skip("\"", "\"") || skip_blank()) {
    }
    const auto is_letter = [](char c) { return absl::ascii_isalnum(c) || c == '_' || c == '$' || c == '%'; };
    std::size_t length = rest_.starts_with('.') ? 1 : 0;
    while (length < rest_.size() && is_letter(rest_[length])) ++length;
    const std::string_view token = rest_.substr(0, std::max<std::size_t>(length, 1));
    rest_.remove_prefix(token.size());
    return token;
  }

  /// False if there is no such token.
  bool skip_past(std::string_view wanted) {
    for (std::string_view token = next(); !token.empty(); token = next()) {
      if (token == wanted) return true;
    }
    return false;
  }

 private:
  bool skip(std::string_view opening, std::string_view closing) {
    if (!rest_.starts_with(opening)) return false;
    const std::size_t end = rest_.find(closing, opening.size());
    rest_.remove_prefix(end == std::string_view::npos ? rest_.size() : end + closing.size());
    return true;
  }

  bool skip_blank() {
    if (rest_.empty() || !absl::ascii_isspace(rest_.front())) return false;
    rest_.remove_prefix(1);
    return true;
  }

  std::string_view rest_;
};

}  // namespace

std::string_view ptx_target(ByteView ptx) {
  Tokens tokens(ptx);
  return tokens.skip_past(".target") ? tokens.next() : "";
}

std::optional<int> ptx_parameter_count(ByteView ptx, std::string_view entry) {
  Tokens tokens(ptx);
  while (tokens.skip_past(".entry")) {
    if (tokens.next() != entry) continue;
    int count = 0;
    if (tokens.next() != "(") return count;
    for (std::string_view token = tokens.next(); !token.empty() && token != ")"; token = tokens.next()) {
      if (token == ".param") ++count;
    }
    return count;
  }
  return std::nullopt;
}

}  // namespace sinter::cuda
