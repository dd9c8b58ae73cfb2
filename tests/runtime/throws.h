// Matching the errors that a callable throws.
#pragma once

#include <string>

#include "gmock/gmock.h"
#include "sinter/error.h"

namespace sinter::test {

/// Matches a callable that throws an `Error` with this code, whose message holds `text`.
inline auto throws(ErrorCode code, const std::string& text = "") {
  return testing::Throws<Error>(
      testing::AllOf(testing::Property(&Error::code, code), testing::Property(&Error::what, testing::HasSubstr(text))));
}

}  // namespace sinter::test
