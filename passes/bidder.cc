#include "passes/bidder.h"

#include <exception>
#include <stdexcept>

namespace sinter {
namespace {

// The message of the exception that is being handled.
std::string current_exception_text() {
  try {
    throw;
  } catch (const std::exception& error) {
    return error.what();
  } catch (...) {
    return "an exception of an unknown type";
  }
}

}  // namespace

void blame_provider(std::string_view provider, std::string_view task) {
  const auto failure = [&] {
    return Error(ErrorCode::kProviderFailed, "the provider \"" + std::string(provider) + "\" failed to " +
                                                 std::string(task) + ": " + current_exception_text());
  };
  try {
    throw;
  } catch (const Error& error) {
    if (error.code() == ErrorCode::kUnsupported) throw;
    throw failure();
  } catch (...) {
    throw failure();
  }
}

Bidder make_bidder(const std::shared_ptr<const Provider>& provider, const DeviceProperties& device) {
  const std::string name = provider->name();
  return call_provider(name, "make a fuser", [&] {
    Bidder bidder{name, provider->revision(), provider, provider->make_fuser(device)};
    if (!bidder.fuser) throw std::invalid_argument("it returned null");
    return bidder;
  });
}

bool bids_in(const Bidder& bidder, Round round) {
  return call_provider(bidder.name, "say when it bids", [&] { return bidder.fuser->bids_in(round); });
}

std::unique_ptr<Operation> build_operation(const Bidder& bidder, const Graph& graph, const Segment& segment,
                                           int variant) {
  return call_provider(bidder.name, "build a segment that it won", [&] {
    if (variant != 0) return bidder.fuser->build_variant(graph, segment, variant);
    std::unique_ptr<Operation> operation = bidder.fuser->build(graph, segment);
    if (!operation) throw std::invalid_argument("it returned null");
    return operation;
  });
}

Bid ask_fuser(const Bidder& bidder, const Auction& auction, NodeId anchor) {
  try {
    return bidder.fuser->bid(auction, anchor);
  } catch (...) {
    return Refusal{"its bid threw: " + current_exception_text()};
  }
}

}  // namespace sinter
