// Which release this is. The build reads its version from here.
#pragma once

#include <string_view>

#include "sinter/export.h"

// NOLINTBEGIN(modernize-macro-to-enum): they are for `#if`.
#define SINTER_VERSION_MAJOR 0
#define SINTER_VERSION_MINOR 1
#define SINTER_VERSION_PATCH 0
// NOLINTEND(modernize-macro-to-enum)

namespace sinter {

/// That of the library which the program has loaded, as in "0.1.0".
SINTER_API std::string_view version();

}  // namespace sinter
