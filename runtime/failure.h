// Errors as values, and the way in which their messages end.
#pragma once

#include <memory>
#include <string>

#include "sinter/error.h"

namespace sinter {

/// An error that may be thrown any number of times; null for none.
using Failure = std::shared_ptr<const Error>;

/// The exception that is being handled. One that is not an `Error` is given `code`.
Failure current_failure(ErrorCode code);

/// "; at FILE:LINE".
std::string at_location(Location location);

}  // namespace sinter
