// The process-wide registry, and the public functions that change it.
#include <utility>

#include "fusers/builtin.h"
#include "fusers/registry.h"

namespace sinter {

ProviderRegistry& ProviderRegistry::global() {
  static auto* const registry = [] {
    auto* made = new ProviderRegistry(builtin_providers());  // Tensors may outlive `main`.
    for (const Kernel& kernel : builtin_kernels()) made->kernels().add(kernel);
    return made;
  }();
  return *registry;
}

void register_provider(std::shared_ptr<const Provider> provider) {
  ProviderRegistry::global().add(std::move(provider));
}

void remove_provider(std::string_view name) { ProviderRegistry::global().remove(name); }

std::vector<std::string> provider_names() { return ProviderRegistry::global().names(); }

void register_kernel(const Kernel& kernel) { ProviderRegistry::global().kernels().add(kernel); }

void remove_kernels(std::string_view name) { ProviderRegistry::global().kernels().remove(name); }

KernelList registered_kernels() { return ProviderRegistry::global().kernels().all(); }

KernelList find_kernels(std::string_view op, std::optional<std::string_view> backend,
                        const std::optional<std::vector<DType>>& dtypes) {
  return ProviderRegistry::global().kernels().find(op, backend, dtypes);
}

}  // namespace sinter
