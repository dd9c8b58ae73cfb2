// The ordered set of registered kernels.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <set>
#include <span>
#include <string_view>
#include <vector>

#include "sinter/kernel.h"
#include "sinter/op.h"

namespace sinter {

using KernelList = std::vector<std::shared_ptr<const Kernel>>;

/// It may be used from any thread.
class KernelRegistry {
 public:
  /// As `register_kernel` and `remove_kernels`.
  void add(const Kernel& kernel);
  void remove(std::string_view name);
  /// Refuses all later changes.
  void seal();

  [[nodiscard]] KernelList all() const;
  /// As `find_kernels`.
  [[nodiscard]] KernelList find(std::string_view op, std::optional<std::string_view> backend = std::nullopt,
                                const std::optional<std::vector<DType>>& dtypes = std::nullopt) const;
  /// False unless a kernel has been added for something other than a primitive. It takes no lock.
  [[nodiscard]] bool has_named_ops() const { return has_named_ops_.load(std::memory_order_relaxed); }
  /// All that a plan may depend on, in a canonical encoding. No plan holds a kernel's code.
  [[nodiscard]] Bytes identity() const;

  /// Asks one of the kernels, and remembers a no.
  [[nodiscard]] bool is_available(const Kernel& kernel) const;
  /// The positions of those that have said no so far. A plan that is made now is stale once one of them says yes.
  [[nodiscard]] std::vector<std::uint32_t> found_absent() const;
  [[nodiscard]] bool are_absent(std::span<const std::uint32_t> positions) const;

 private:
  void require_unsealed(std::string_view action, std::string_view name) const;

  mutable std::mutex mutex_;
  KernelList kernels_;
  mutable std::set<const Kernel*> absent_;
  std::atomic<bool> has_named_ops_ = false;
  bool sealed_ = false;
};

/// The primitive of this name, if there is one.
std::optional<Op> primitive_named(std::string_view name);
/// As "(f32, i64)".
std::string dtypes_text(const std::vector<DType>& dtypes);

}  // namespace sinter
