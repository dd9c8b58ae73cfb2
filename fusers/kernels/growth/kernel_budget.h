// Limits on the size of one kernel: its argument block must fit the device, and it must compile quickly.
#pragma once

#include <cstddef>
#include <cstdint>

#include "sinter/provider.h"

namespace sinter {

class KernelBudget {
 public:
  explicit KernelBudget(const Auction& auction);

  /// Whether there is room to compute `node`, and to read its operands and their views, at `copies` positions.
  [[nodiscard]] bool allows(const Node& node, std::size_t copies) const;
  void spend(const Node& node, std::size_t copies);
  bool try_spend(const Node& node, std::size_t copies);

 private:
  [[nodiscard]] std::int64_t argument_bytes(const Node& node) const;

  const Graph& graph_;
  std::int64_t argument_bytes_;
  std::int64_t instructions_;
};

/// The buffers and scalars that a launch has room for, beside a few sizes.
std::int64_t most_arguments(const DeviceProperties& device);

}  // namespace sinter
