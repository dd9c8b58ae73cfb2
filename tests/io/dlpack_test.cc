// DLPack in both directions, on every device that can share its memory.
#include "sinter/dlpack.h"

#include <functional>
#include <vector>

#include "gmock/gmock.h"
#include "io/dlpack_abi.h"
#include "sinter/sinter.h"
#include "tests/runtime/throws.h"

namespace sinter {
namespace {

using test::throws;
using testing::ElementsAre;

// The layouts that other libraries are compiled against.
static_assert(offsetof(DLManagedTensorVersioned, deleter) == 16 && offsetof(DLManagedTensorVersioned, flags) == 24 &&
              offsetof(DLManagedTensorVersioned, dl_tensor) == 32);

// Another library's 2 by 3 matrix of i32 on the host: 0, 1, 2 and so on.
template <typename Managed>
struct Producer {
  Producer() {
    managed.dl_tensor = {values.data(), {kDLCPU, 0}, 2, {kDLInt, 32, 1}, shape.data(), nullptr, 0};
    managed.manager_ctx = this;
    managed.deleter = [](Managed* self) { ++static_cast<Producer*>(self->manager_ctx)->deletions; };
    if constexpr (requires { managed.version; }) {
      managed.version = {1, 3};
      managed.flags = 1;  // Read-only.
    }
  }

  std::vector<int> values{0, 1, 2, 3, 4, 5, 6, 7};
  std::vector<std::int64_t> shape{2, 3};
  Managed managed{};
  int deletions = 0;
};

template <typename Managed>
void check_import() {
  Producer<Managed> producer;
  Tensor x = from_dlpack(&producer.managed);
  EXPECT_EQ(x.shape(), (Shape{2, 3}));
  EXPECT_EQ(x.dtype(), i32);
  EXPECT_EQ(x.device(), Device::cpu());
  EXPECT_EQ(lend(x).memory.data, producer.values.data());
  x = std::move(x) * 2;
  EXPECT_EQ(producer.deletions, 0);
  EXPECT_THAT(x.to_vector<int>(), ElementsAre(0, 2, 4, 6, 8, 10));
  EXPECT_EQ(producer.deletions, 1);
  EXPECT_THAT(producer.values, ElementsAre(0, 1, 2, 3, 4, 5, 6, 7));

  std::int64_t strides[] = {1, 2};
  producer.managed.dl_tensor.strides = strides;
  producer.managed.dl_tensor.byte_offset = sizeof(int);
  producer.managed.deleter = nullptr;
  EXPECT_THAT(from_dlpack(&producer.managed).template to_vector<int>(), ElementsAre(1, 3, 5, 2, 4, 6));
  producer.managed.dl_tensor = {producer.values.data() + 7, {kDLCUDAHost, 0}, 0, {kDLInt, 32, 1}, nullptr, nullptr, 0};
  EXPECT_EQ(from_dlpack(&producer.managed).template item<int>(), 7);
}

TEST(FromDlpack, BorrowsFromTheLegacyStructure) { check_import<DLManagedTensor>(); }

TEST(FromDlpack, BorrowsFromTheVersionedStructure) { check_import<DLManagedTensorVersioned>(); }

TEST(FromDlpack, LeavesWhatItRefusesToTheCaller) {
  using Managed = DLManagedTensorVersioned;
  const auto expect_refused = [](const std::function<void(Managed&)>& spoil, ErrorCode code, const char* cause) {
    Producer<Managed> producer;
    spoil(producer.managed);
    EXPECT_THAT([&] { from_dlpack(&producer.managed); },
                testing::AllOf(throws(code, cause), throws(code, "from_dlpack: ")));
    EXPECT_EQ(producer.deletions, 0);
  };
  using enum ErrorCode;
  expect_refused([](Managed& m) { m.version = {2, 0}; }, kUnsupported, "DLPack 2.0");
  expect_refused([](Managed& m) { m.dl_tensor.dtype = {kDLComplex, 64, 1}; }, kUnsupported, "type code 5");
  expect_refused([](Managed& m) { m.dl_tensor.dtype = {kDLUInt, 16, 1}; }, kUnsupported, "bits = 16");
  expect_refused([](Managed& m) { m.dl_tensor.dtype.lanes = 4; }, kUnsupported, "lanes = 4");
  expect_refused([](Managed& m) { m.dl_tensor.device.device_type = kDLROCM; }, kUnsupported, "device type 10");
  expect_refused([](Managed& m) { m.dl_tensor.ndim = 33; }, kInvalidArgument, "33 axes");
  expect_refused([](Managed& m) { m.dl_tensor.shape = nullptr; }, kInvalidArgument, "shape is null");
  expect_refused([](Managed& m) { m.dl_tensor.data = nullptr; }, kInvalidArgument, "address is null");
  expect_refused([](Managed& m) { m.dl_tensor.byte_offset = 1; }, kInvalidArgument, "not a multiple of 4");
  EXPECT_THAT([] { from_dlpack(static_cast<Managed*>(nullptr)); }, throws(kInvalidArgument, "null"));
}

class ToDlpack : public testing::Test {
 protected:
  void SetUp() override {
    if (default_device().kind != DeviceKind::kVulkan) return;
    EXPECT_THAT([] { return to_dlpack(ones({2})); }, throws(ErrorCode::kUnsupported, "to(Device::cpu())"));
    GTEST_SKIP() << "Vulkan memory is not shared";
  }
};

TEST_F(ToDlpack, DescribesEveryDTypeAndComesBackWithoutACopy) {
  const std::vector<std::pair<DType, int>> codes{{boolean, 6}, {u8, 1},  {i8, 0},   {i16, 0}, {u32, 1}, {i32, 0},
                                                 {i64, 0},     {f16, 2}, {bf16, 4}, {f32, 2}, {f64, 2}};
  for (const auto& [dtype, code] : codes) {
    SCOPED_TRACE(dtype);
    const Tensor x = astype(tensor({0, 1, 1, 0, 0, 1}, {2, 3}), dtype);
    DLManagedTensorVersioned* const managed = to_dlpack_versioned(x);
    const DLTensor& described = managed->dl_tensor;
    EXPECT_THAT(managed->version, testing::FieldsAre(1, 0));
    EXPECT_EQ(managed->flags, 1);
    EXPECT_THAT(described.dtype, testing::FieldsAre(code, 8 * item_size(dtype), 1));
    EXPECT_THAT(described.device, testing::FieldsAre(x.device() == Device::cpu() ? kDLCPU : kDLCUDA, x.device().index));
    ASSERT_EQ(described.ndim, 2);
    EXPECT_EQ(Shape(described.shape, described.shape + 2), (Shape{2, 3}));
    EXPECT_EQ(Strides(described.strides, described.strides + 2), (Strides{3, 1}));

    const Tensor back = from_dlpack(managed);
    EXPECT_EQ(back.dtype(), dtype);
    EXPECT_EQ(back.device(), x.device());
    EXPECT_EQ(lend(back).memory.data, lend(x).memory.data);
    EXPECT_THAT(back.to_vector<int>(), ElementsAre(0, 1, 1, 0, 0, 1));
  }
}

TEST_F(ToDlpack, SharesAViewUnlessItRunsBackwards) {
  const Tensor x = tensor({0.0F, 1.0F, 2.0F, 3.0F, 4.0F, 5.0F}, {2, 3});
  const auto launched = stats().kernels_launched;
  DLManagedTensor* const view = to_dlpack(permute_dims(slice(x, 1, 1, 3), {1, 0}));
  EXPECT_EQ(stats().kernels_launched, launched);
  EXPECT_EQ(view->dl_tensor.data, static_cast<const float*>(lend(x).memory.data) + 1);
  EXPECT_EQ(Strides(view->dl_tensor.strides, view->dl_tensor.strides + 2), (Strides{1, 3}));
  EXPECT_THAT((from_dlpack(view) + 1).to_vector<float>(), ElementsAre(2, 5, 3, 6));

  DLManagedTensor* const flipped = to_dlpack(flip(x, 1));
  EXPECT_EQ(Strides(flipped->dl_tensor.strides, flipped->dl_tensor.strides + 2), (Strides{3, 1}));
  EXPECT_THAT(from_dlpack(flipped).to_vector<float>(), ElementsAre(2, 1, 0, 5, 4, 3));
}

TEST_F(ToDlpack, KeepsTheMemoryAsItWasUntilTheDeleterIsCalled) {
  synchronize();
  const std::int64_t live = stats().live_bytes;
  Tensor x = tensor({1.0F, 2.0F, 3.0F});
  DLManagedTensor* const managed = to_dlpack(x);
  x = std::move(x) + 10;  // This would be done in place, and the next would take its memory.
  eval(x);
  x = tensor({7.0F, 8.0F, 9.0F});
  x = Tensor();
  EXPECT_GT(stats().live_bytes, live);
  EXPECT_THAT(from_dlpack(managed).to_vector<float>(), ElementsAre(1, 2, 3));
  EXPECT_EQ(stats().live_bytes, live);
}

TEST_F(ToDlpack, HandlesScalarsAndEmptyTensors) {
  EXPECT_EQ(from_dlpack(to_dlpack(full({}, 2.5))).item<float>(), 2.5F);
  DLManagedTensorVersioned* const empty = to_dlpack_versioned(zeros({0, 3}, bf16));
  EXPECT_EQ(empty->dl_tensor.data, nullptr);
  const Tensor back = from_dlpack(empty);
  EXPECT_EQ(back.shape(), (Shape{0, 3}));
  EXPECT_EQ(back.dtype(), bf16);
  EXPECT_EQ(back.device(), default_device());
}

}  // namespace
}  // namespace sinter
