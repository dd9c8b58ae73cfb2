// A provider as the planner of one stream knows it.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "sinter/provider.h"

namespace sinter {

/// A provider with its fuser for one stream.
struct Bidder {
  std::string name;
  std::uint32_t revision = 0;
  /// Kept because the fuser may refer to it.
  std::shared_ptr<const Provider> provider;
  std::unique_ptr<Fuser> fuser;
};

}  // namespace sinter
