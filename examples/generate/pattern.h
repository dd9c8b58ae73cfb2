// A regular expression over UTF-8, with Unicode's classes and with lookahead, as tokenizers need.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace generate {

class Pattern {
 public:
  /// Throws `kBadFile` if PCRE2 cannot compile it.
  explicit Pattern(const std::string& expression);

  /// Appends the matches in valid UTF-8, and what lies between them, in order.
  void split(std::string_view text, std::vector<std::string_view>& pieces) const;

 private:
  std::shared_ptr<const void> code_;
};

}  // namespace generate
