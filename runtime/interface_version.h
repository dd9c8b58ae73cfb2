// The check that code from outside was compiled against headers that this library understands.
#pragma once

#include <cstdint>
#include <string>

#include "sinter/error.h"

namespace sinter {

/// `what` is "provider", "kernel" or "backend". Nothing else of it may be touched before this has passed.
inline void check_interface_version(const std::string& what, std::uint32_t found, std::uint32_t own) {
  if (found == own) return;
  throw Error(ErrorCode::kVersionMismatch, "cannot register a " + what + " that was built for version " +
                                               std::to_string(found) + " of the " + what +
                                               " interface: this library has version " + std::to_string(own) +
                                               ". Rebuild it against this library's headers");
}

}  // namespace sinter
