// A provider as the planner of one stream knows it, and how its failures are reported.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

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

/// Throws `kProviderFailed` in place of the exception that is being handled, unless that is `kUnsupported`.
[[noreturn]] void blame_provider(std::string_view provider, std::string_view task);

/// Calls a provider's code. `task` completes "the provider failed to".
template <typename Function>
auto call_provider(std::string_view provider, std::string_view task, const Function& function) {
  try {
    return function();
  } catch (...) {
    blame_provider(provider, task);
  }
}

/// Asks `provider` for its fuser. `device` must outlive the result.
Bidder make_bidder(const std::shared_ptr<const Provider>& provider, const DeviceProperties& device);

/// `Fuser::bids_in`, blaming the provider if that throws.
bool bids_in(const Bidder& bidder, Round round);

/// `Fuser::build` for variant 0, and else `Fuser::build_variant`, which alone may give null. It blames the provider.
std::unique_ptr<Operation> build_operation(const Bidder& bidder, const Graph& graph, const Segment& segment,
                                           int variant = 0);

/// `Fuser::bid`. What it throws becomes a refusal.
Bid ask_fuser(const Bidder& bidder, const Auction& auction, NodeId anchor);

}  // namespace sinter
