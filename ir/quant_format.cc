// What the public interface tells of a block format.
#include <ostream>

#include "absl/strings/str_cat.h"
#include "ir/block_format.h"

namespace sinter {
namespace {

const BlockFormat& checked(QuantFormat format) {
  const auto number = static_cast<int>(format);
  if (const BlockFormat* found = find_block_format(number)) return *found;
  throw Error(ErrorCode::kInvalidArgument, absl::StrCat("no quantized format has the number ", number));
}

}  // namespace

std::string_view name(QuantFormat format) {
  const BlockFormat* found = find_block_format(static_cast<int>(format));
  return found != nullptr ? found->name : "invalid";
}

std::ostream& operator<<(std::ostream& out, QuantFormat format) { return out << name(format); }
int block_elements(QuantFormat format) { return checked(format).elements; }
int block_bytes(QuantFormat format) { return checked(format).bytes(); }

}  // namespace sinter
