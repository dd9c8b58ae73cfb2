// Refusing a file whose contents are not valid.
#pragma once

#include <string_view>

#include "absl/strings/str_cat.h"
#include "sinter/error.h"

namespace sinter {

/// Throws `kBadFile` with the cause. The function that opened the file adds its path.
template <typename... Parts>
[[noreturn]] void reject(const Parts&... parts) {
  throw Error(ErrorCode::kBadFile, absl::StrCat(parts...));
}

/// Throws `kBadFile`, saying what the file is, if it begins as one of those that people have in place of the one that
/// they mean. It takes up to 8 bytes to tell. A valid file can begin like that too, so this is for one that has failed.
void reject_impostor(std::string_view start);

}  // namespace sinter
