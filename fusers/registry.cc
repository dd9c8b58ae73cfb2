#include "fusers/registry.h"

#include <algorithm>
#include <utility>

#include "fusers/registered/kernel_provider.h"
#include "runtime/interface_version.h"

namespace sinter {
namespace {

[[noreturn]] void refuse(ErrorCode code, std::string_view action, std::string_view name, std::string_view reason) {
  throw Error(code,
              "cannot " + std::string(action) + " the provider \"" + std::string(name) + "\": " + std::string(reason));
}

void require_unreserved(ErrorCode code, std::string_view action, std::string_view name) {
  if (name == kUnfusedProvider) refuse(code, action, name, "the name is reserved for the ops that no provider wins");
  if (name == kKernelProvider) refuse(code, action, name, "the name is reserved for the registered kernels");
}

}  // namespace

ProviderRegistry::ProviderRegistry(const std::vector<std::shared_ptr<const Provider>>& providers,
                                   std::shared_ptr<const Provider> unfused)
    : unfused_(std::move(unfused)) {
  for (const auto& provider : providers) add(provider);
}

void ProviderRegistry::add(std::shared_ptr<const Provider> provider) {
  if (!provider) throw Error(ErrorCode::kInvalidArgument, "cannot register a null provider");
  check_interface_version("provider", provider->interface_version(), kProviderInterfaceVersion);
  std::string name = provider->name();  // The provider's own code runs outside the lock.
  const std::lock_guard lock(mutex_);
  require_unsealed("register", name);
  if (name.empty()) refuse(ErrorCode::kInvalidArgument, "register", name, "its name is empty");
  require_unreserved(ErrorCode::kDuplicateProvider, "register", name);
  if (position(name) != entries_.end()) {
    refuse(ErrorCode::kDuplicateProvider, "register", name,
           "the name is taken; remove that provider first to replace it");
  }
  entries_.push_back({std::move(name), std::move(provider)});
}

void ProviderRegistry::remove(std::string_view name) {
  std::shared_ptr<const Provider> removed;  // Outlives the lock, since its destructor is the provider's own code.
  const std::lock_guard lock(mutex_);
  require_unsealed("remove", name);
  require_unreserved(ErrorCode::kInvalidArgument, "remove", name);
  if (const auto entry = position(name); entry != entries_.end()) {
    removed = entry->provider;
    entries_.erase(entry);
  }
}

void ProviderRegistry::seal() {
  kernels_.seal();
  const std::lock_guard lock(mutex_);
  sealed_ = true;
}

std::vector<std::shared_ptr<const Provider>> ProviderRegistry::providers() const {
  const std::lock_guard lock(mutex_);
  std::vector<std::shared_ptr<const Provider>> providers;
  providers.reserve(entries_.size());
  for (const Entry& entry : entries_) providers.push_back(entry.provider);
  return providers;
}

std::vector<std::string> ProviderRegistry::names() const {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> names;
  names.reserve(entries_.size());
  for (const Entry& entry : entries_) names.push_back(entry.name);
  return names;
}

std::shared_ptr<const Provider> ProviderRegistry::find(std::string_view name) const {
  if (name == kUnfusedProvider) return unfused_;
  if (name == kKernelProvider) return make_kernel_provider(kernels_, true);
  const std::lock_guard lock(mutex_);
  const auto entry = position(name);
  return entry == entries_.end() ? nullptr : entry->provider;
}

std::vector<ProviderRegistry::Entry>::const_iterator ProviderRegistry::position(std::string_view name) const {
  return std::find_if(entries_.begin(), entries_.end(), [&](const Entry& entry) { return entry.name == name; });
}

void ProviderRegistry::require_unsealed(std::string_view action, std::string_view name) const {
  if (!sealed_) return;
  refuse(ErrorCode::kServiceRunning, action, name,
         "the execution service is already running. Register and remove providers at the start of the program, "
         "before the first tensor op");
}

}  // namespace sinter
