#include "tests/conformance/fake_backend.h"

#include <utility>

#include "tensor/library_hooks.h"

namespace sinter::test {
namespace {

class WholeWordQueue final : public Queue {
 public:
  explicit WholeWordQueue(std::unique_ptr<Queue> real) : real_(std::move(real)) {}

  void upload(Address destination, ByteView source) override { real_->upload(destination, source); }
  void download(std::span<std::byte> destination, Address source) override {
    real_->download(destination, {source.value / 4 * 4});
  }
  std::shared_ptr<const Fence> signal() override { return real_->signal(); }

 private:
  std::unique_ptr<Queue> real_;
};

class Fake final : public Backend {
 public:
  Fake(FakeBackend fake, Backend& cpu) : fake_(std::move(fake)), cpu_(&cpu), properties_(cpu.properties()) {
    if (fake_.change_properties) fake_.change_properties(properties_);
  }

  [[nodiscard]] const DeviceProperties& properties() const override { return properties_; }
  [[nodiscard]] Capabilities capabilities() const override { return fake_.capabilities; }
  [[nodiscard]] std::optional<MemoryUsage> memory_usage() const override { return fake_.memory; }

  std::optional<Address> allocate(std::int64_t bytes) override {
    std::optional<Address> start = cpu_->allocate(bytes + kBufferAlignment);
    if (start) start->value += fake_.misalignment;
    return start;
  }
  void free(Address address) override { cpu_->free({address.value - fake_.misalignment}); }
  MappedMemory allocate_mapped(std::int64_t bytes) override { return cpu_->allocate_mapped(bytes); }

  std::unique_ptr<Queue> make_queue() override {
    return fake_.downloads_whole_words ? std::make_unique<WholeWordQueue>(cpu_->make_queue()) : cpu_->make_queue();
  }
  std::unique_ptr<LoadedKernel> load(const KernelBinary& binary) override {
    return fake_.loads_generated_code ? cpu_->load(binary) : Backend::load(binary);
  }

 private:
  FakeBackend fake_;
  Backend* cpu_;
  DeviceProperties properties_;
};

class Factory final : public BackendFactory {
 public:
  explicit Factory(FakeBackend fake) : fake_(std::move(fake)), cpu_(&hooks::backend_of(Device::cpu())) {}

  [[nodiscard]] std::string name() const override { return fake_.name; }
  [[nodiscard]] std::vector<FoundDevice> find_devices() const override { return {{.index = 0}}; }
  [[nodiscard]] std::unique_ptr<Backend> open(int /*index*/) const override {
    return std::make_unique<Fake>(fake_, *cpu_);
  }

 private:
  FakeBackend fake_;
  Backend* cpu_;
};

}  // namespace

Device register_fake(const FakeBackend& fake) {
  const DeviceKind kind = register_backend(std::make_shared<Factory>(fake));
  for (Kernel kernel : fake.kernels) {
    kernel.backend = fake.name;
    register_kernel(kernel);
  }
  return {kind, 0};
}

}  // namespace sinter::test
