// The reserved provider that runs what nobody wins.
#pragma once

#include <memory>

#include "sinter/provider.h"

namespace sinter {

/// The provider named `kUnfusedProvider`. It never bids: the selector hands it each op that is left over.
std::shared_ptr<const Provider> unfused_provider();

}  // namespace sinter
