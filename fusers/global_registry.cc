// The process-wide registry, and the public functions that change it.
#include <utility>

#include "fusers/builtin.h"
#include "fusers/registry.h"

namespace sinter {

ProviderRegistry& ProviderRegistry::global() {
  static auto* const registry = new ProviderRegistry(builtin_providers());  // Tensors may outlive `main`.
  return *registry;
}

void register_provider(std::shared_ptr<const Provider> provider) {
  ProviderRegistry::global().add(std::move(provider));
}

void remove_provider(std::string_view name) { ProviderRegistry::global().remove(name); }

std::vector<std::string> provider_names() { return ProviderRegistry::global().names(); }

}  // namespace sinter
