// A second device like a real one, for a test to change one thing about.
#pragma once

#include <memory>
#include <utility>

#include "runtime/backend.h"

namespace sinter::test {

class ForwardingBackend : public Backend {
 public:
  explicit ForwardingBackend(Device device = Device::cpu()) : real_(open_backend(device)) {}

  [[nodiscard]] const DeviceProperties& properties() const override { return real_->properties(); }
  [[nodiscard]] Capabilities capabilities() const override { return real_->capabilities(); }
  std::optional<Address> allocate(std::int64_t bytes) override { return real_->allocate(bytes); }
  void free(Address address) override { real_->free(address); }
  MappedMemory allocate_mapped(std::int64_t bytes) override { return real_->allocate_mapped(bytes); }
  KernelBinary finalize(KernelBinary binary) override { return real_->finalize(std::move(binary)); }
  std::unique_ptr<LoadedKernel> load(const KernelBinary& binary) override { return real_->load(binary); }
  std::unique_ptr<Queue> make_queue() override { return real_->make_queue(); }

 private:
  std::unique_ptr<Backend> real_;
};

}  // namespace sinter::test
