// Matching the errors that Sinter throws.
#pragma once

#include <string>

#include "gmock/gmock.h"
#include "sinter/error.h"

namespace sinter::test {

/// Matches a function that throws an error with this code and such a message.
inline auto fails(ErrorCode code, const testing::Matcher<std::string>& message) {
  return testing::Throws<Error>(
      testing::AllOf(testing::Property(&Error::code, code), testing::Property(&Error::what, message)));
}

}  // namespace sinter::test
