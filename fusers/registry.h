// The ordered set of providers that may bid.
#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "fusers/registered/kernel_registry.h"
#include "fusers/unfused.h"
#include "sinter/provider.h"

namespace sinter {

/// Providers by name, in the order in which they were added. It may be used from any thread.
class ProviderRegistry {
 public:
  /// Starts with `providers`, as if each had been added. `unfused` is what answers to `kUnfusedProvider`.
  explicit ProviderRegistry(const std::vector<std::shared_ptr<const Provider>>& providers = {},
                            std::shared_ptr<const Provider> unfused = unfused_provider());

  /// The one that the execution service uses. It starts with the built-in providers and kernels, and is never
  /// destroyed.
  static ProviderRegistry& global();

  /// Throws `kVersionMismatch`, `kServiceRunning` once sealed, `kInvalidArgument` for a null provider or an empty name,
  /// and `kDuplicateProvider` for a name that is taken, as `kUnfusedProvider` and `kKernelProvider` always are.
  void add(std::shared_ptr<const Provider> provider);
  /// An unknown name is no error. Throws `kServiceRunning` once sealed, and `kInvalidArgument` for a reserved one.
  void remove(std::string_view name);
  /// Refuses all later changes, to the kernels too. Sealing twice is harmless.
  void seal();

  /// The providers that bid, in order. The reserved ones are not among them.
  [[nodiscard]] std::vector<std::shared_ptr<const Provider>> providers() const;
  /// The names of `providers()`.
  [[nodiscard]] std::vector<std::string> names() const;
  /// The provider that restores steps saved under `name`, which may be a reserved one. Null if there is none.
  [[nodiscard]] std::shared_ptr<const Provider> find(std::string_view name) const;

  [[nodiscard]] KernelRegistry& kernels() { return kernels_; }
  [[nodiscard]] const KernelRegistry& kernels() const { return kernels_; }

 private:
  struct Entry {
    std::string name;
    std::shared_ptr<const Provider> provider;
  };

  [[nodiscard]] std::vector<Entry>::const_iterator position(std::string_view name) const;
  void require_unsealed(std::string_view action, std::string_view name) const;

  std::shared_ptr<const Provider> unfused_;
  KernelRegistry kernels_;
  mutable std::mutex mutex_;
  std::vector<Entry> entries_;
  bool sealed_ = false;
};

}  // namespace sinter
