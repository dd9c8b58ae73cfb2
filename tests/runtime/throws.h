// Matching the errors that a callable throws.
#pragma once

#include <string>

#include "gmock/gmock.h"
#include "tests/support/errors.h"

namespace sinter::test {

/// Matches a callable that throws an `Error` with this code, whose message holds `text`.
inline auto throws(ErrorCode code, const std::string& text = "") { return fails(code, testing::HasSubstr(text)); }

}  // namespace sinter::test
