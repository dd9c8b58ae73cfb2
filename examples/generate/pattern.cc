#include "examples/generate/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <array>

#include "sinter/error.h"

namespace generate {
namespace {

std::string message_of(int code) {
  std::array<PCRE2_UCHAR, 256> message{};
  pcre2_get_error_message(code, message.data(), message.size());
  return reinterpret_cast<const char*>(message.data());
}

PCRE2_SPTR units(std::string_view text) { return reinterpret_cast<PCRE2_SPTR>(text.data()); }

}  // namespace

Pattern::Pattern(const std::string& expression) {
  int error = 0;
  PCRE2_SIZE offset = 0;
  pcre2_code* code =
      pcre2_compile(units(expression), expression.size(), PCRE2_UTF | PCRE2_UCP, &error, &offset, nullptr);
  if (code == nullptr) {
    throw sinter::Error(sinter::ErrorCode::kBadFile, "the tokenizer's pattern is not valid: " + message_of(error));
  }
  code_ = std::shared_ptr<pcre2_code>(code, pcre2_code_free);
}

void Pattern::split(std::string_view text, std::vector<std::string_view>& pieces) const {
  const std::unique_ptr<pcre2_match_data, void (*)(pcre2_match_data*)> match(pcre2_match_data_create(1, nullptr),
                                                                             pcre2_match_data_free);
  std::size_t done = 0;
  const auto take_until = [&](std::size_t end) {
    if (end > done) pieces.push_back(text.substr(done, end - done));
    done = end;
  };
  while (done < text.size()) {
    const int result = pcre2_match(static_cast<const pcre2_code*>(code_.get()), units(text), text.size(), done,
                                   PCRE2_NOTEMPTY | PCRE2_NO_UTF_CHECK, match.get(), nullptr);
    if (result == PCRE2_ERROR_NOMATCH) break;
    if (result < 0)
      throw sinter::Error(sinter::ErrorCode::kUnsupported, "cannot split the text: " + message_of(result));
    const PCRE2_SIZE* ends = pcre2_get_ovector_pointer(match.get());
    take_until(ends[0]);
    take_until(ends[1]);
  }
  take_until(text.size());
}

}  // namespace generate
