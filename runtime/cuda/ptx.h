// What Sinter needs to know of a PTX module without a driver.
#pragma once

#include <optional>
#include <string_view>

#include "sinter/operation.h"

namespace sinter::cuda {

/// The first name after `.target`, such as "sm_90a", or nothing.
std::string_view ptx_target(ByteView ptx);
/// How many parameters the entry of this name has, or nothing if there is none.
std::optional<int> ptx_parameter_count(ByteView ptx, std::string_view entry);

}  // namespace sinter::cuda
