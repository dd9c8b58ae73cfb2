// The device under test once more, with the least limits that Vulkan allows, and a check that no kernel passes them.
#include <cstdlib>

#include "gtest/gtest.h"
#include "tests/random_graphs/generator.h"
#include "tests/support/reference.h"
#include "tests/tensor/forwarding_backend.h"

namespace sinter::test {
namespace {

constexpr int kThreads = 128;
constexpr int kSharedBytes = 16 << 10;
constexpr int kArgumentBytes = 1024;
// Far below any real limit, so that small graphs pass it. Larger allocations still succeed.
constexpr int kAllocationBytes = 4096;

class SmallBackend final : public ForwardingBackend {
 public:
  explicit SmallBackend(Device device) : ForwardingBackend(device), small_(ForwardingBackend::properties()) {
    small_.compute_units = 2;
    small_.max_argument_bytes = kArgumentBytes;
    small_.max_allocation_bytes = kAllocationBytes;
    if (device == Device::cpu()) return;
    small_.max_workgroup_size = kThreads;
    small_.max_shared_bytes = kSharedBytes;
    // NVIDIA's GPUs have far more, and their own schedules count on it.
    if (device.kind == DeviceKind::kCuda) small_ = with_ampere_limits(small_);
  }

  [[nodiscard]] const DeviceProperties& properties() const override { return small_; }

  std::unique_ptr<LoadedKernel> load(const KernelBinary& binary) override {
    if (small_.target.kind != DeviceKind::kCpu) {
      EXPECT_LE(binary.workgroup_size, small_.max_workgroup_size) << binary.name;
      EXPECT_LE(binary.shared_bytes, small_.max_shared_bytes) << binary.name;
    }
    return ForwardingBackend::load(binary);
  }

 private:
  static DeviceProperties with_ampere_limits(DeviceProperties device) {
    device.target.architecture = "sm_86";
    device.max_workgroup_size = 1024;
    device.max_shared_bytes = 99 << 10;
    return device;
  }

  DeviceProperties small_;
};

class SmallFactory final : public BackendFactory {
 public:
  [[nodiscard]] std::string name() const override { return "small"; }
  [[nodiscard]] std::vector<FoundDevice> find_devices() const override { return {{}}; }
  [[nodiscard]] std::unique_ptr<Backend> open(int /*index*/) const override {
    const char* real = std::getenv("SINTER_DEVICE");
    return std::make_unique<SmallBackend>(Device::parse(real != nullptr ? real : "cpu"));
  }
};

// NOLINTNEXTLINE(bugprone-throwing-static-initialization): the first tensor op would seal the registry.
const Device kSmall{register_backend(std::make_shared<SmallFactory>())};

class ASmallDevice : public testing::Test {
  void SetUp() override { set_default_device(kSmall); }
  void TearDown() override { set_default_device(real_); }

  Device real_ = default_device();
};

TEST_F(ASmallDevice, RunsWhatWouldFillALargeOne) {
  std::uint64_t seed = 0;
  const auto input = [&](const Shape& shape, DType dtype) { return random_tensor(shape, dtype, ++seed); };
  for (const DType dtype : {f32, bf16}) {
    const Tensor x = input({300, 96}, dtype);
    Tensor many = x;
    for (int i = 0; i < 200; ++i) many = maximum(many, input({96}, dtype));
    const auto product = [&] { return matmul(x, input({96, 136}, dtype)); };
    EXPECT_TRUE(matches_interpreter({many, relu(product()) * product(), softmax(input({3, 20000}, dtype)),
                                     sum(input({900, 300}, dtype), 0), cumsum(x, 0),
                                     scaled_dot_product_attention(x * 0.125, x, x, {.is_causal = true})}));
  }
}

TEST_F(ASmallDevice, RunsRandomGraphs) {
  constexpr std::uint64_t kFirstSeed = 1'000'000;
  const char* setting = std::getenv("SINTER_TEST_GRAPHS");
  const std::uint64_t count = setting != nullptr ? std::stoull(setting) : 15;
  for (std::uint64_t seed = kFirstSeed; seed < kFirstSeed + count; ++seed) {
    const RandomProgram program = random_program(seed);
    EXPECT_EQ(program.fault(), "") << program.text();
  }
}

}  // namespace
}  // namespace sinter::test
