#include "sinter/dlpack.h"

#include <memory>

#include "absl/strings/str_cat.h"
#include "io/borrow.h"
#include "io/dlpack_abi.h"

namespace sinter {
namespace {

DLDataType encode(DType dtype) {
  std::uint8_t code = is_unsigned(dtype) ? kDLUInt : kDLInt;
  if (is_floating(dtype)) code = dtype == bf16 ? kDLBfloat : kDLFloat;
  if (dtype == boolean) code = dlpack::kBoolCode;
  return {code, static_cast<std::uint8_t>(8 * item_size(dtype)), 1};
}

DType decode(const Call& call, DLDataType type) {
  for (const DType dtype : kAllDTypes) {
    const DLDataType own = encode(dtype);
    if (own.code == type.code && own.bits == type.bits && own.lanes == type.lanes) return dtype;
  }
  call.fail(ErrorCode::kUnsupported, absl::StrCat("Sinter has no dtype for DLPack's type code ", int{type.code},
                                                  " with bits = ", int{type.bits}, " and lanes = ", type.lanes));
}

Device decode(const Call& call, DLDevice device) {
  if (device.device_type == kDLCPU || device.device_type == kDLCUDAHost) return Device::cpu();
  if (device.device_type == kDLCUDA || device.device_type == kDLCUDAManaged) return Device::cuda(device.device_id);
  call.fail(ErrorCode::kUnsupported, absl::StrCat("the tensor is on DLPack's device type ", int{device.device_type},
                                                  ", and only host and CUDA memory can be shared"));
}

StridedMemory decode(const Call& call, const DLTensor& source) {
  if (source.ndim < 0 || source.ndim > kMaxRank) {
    call.fail(ErrorCode::kInvalidArgument,
              absl::StrCat("the tensor has ", source.ndim, " axes, and may have 0 to ", kMaxRank));
  }
  if (source.ndim > 0 && source.shape == nullptr) call.fail(ErrorCode::kInvalidArgument, "the shape is null");
  return {.data = source.data == nullptr ? nullptr : static_cast<const std::byte*>(source.data) + source.byte_offset,
          .dtype = decode(call, source.dtype),
          .shape = Shape(source.shape, source.shape + source.ndim),
          .strides = source.strides == nullptr ? Strides() : Strides(source.strides, source.strides + source.ndim),
          .device = decode(call, source.device)};
}

template <typename Managed>
Tensor import_tensor(const Call& call, Managed* managed) {
  if (managed == nullptr) call.fail(ErrorCode::kInvalidArgument, "the tensor is null");
  return borrow(call, decode(call, managed->dl_tensor), [managed] {
    if (managed->deleter != nullptr) managed->deleter(managed);
  });
}

template <typename Managed>
Managed* export_tensor(const Call& call, const Tensor& x) {
  struct Export {
    Managed managed;
    LentMemory lent;
  };
  auto owner = std::make_unique<Export>(Export{{}, lend(call, x)});
  StridedMemory& memory = owner->lent.memory;
  // The start goes in `data`, since some consumers ignore `byte_offset`.
  owner->managed.dl_tensor = {
      .data = const_cast<void*>(memory.data),
      .device = {memory.device.kind == DeviceKind::kCuda ? kDLCUDA : kDLCPU, memory.device.index},
      .ndim = x.ndim(),
      .dtype = encode(memory.dtype),
      .shape = memory.shape.data(),
      .strides = memory.strides.data(),
      .byte_offset = 0};
  owner->managed.manager_ctx = owner.get();
  owner->managed.deleter = [](Managed* self) { delete static_cast<Export*>(self->manager_ctx); };
  return &owner.release()->managed;
}

}  // namespace

Tensor from_dlpack(DLManagedTensorVersioned* managed, Location location) {
  const Call call("from_dlpack", location);
  if (managed != nullptr && managed->version.major != dlpack::kVersion.major) {
    call.fail(ErrorCode::kUnsupported,
              absl::StrCat("the tensor is of DLPack ", managed->version.major, ".", managed->version.minor,
                           ", and Sinter reads ", dlpack::kVersion.major, ".x"));
  }
  return import_tensor(call, managed);
}

Tensor from_dlpack(DLManagedTensor* managed, Location location) {
  return import_tensor(Call("from_dlpack", location), managed);
}

DLManagedTensorVersioned* to_dlpack_versioned(const Tensor& x, Location location) {
  auto* managed = export_tensor<DLManagedTensorVersioned>(Call("to_dlpack_versioned", location, {&x}), x);
  managed->version = dlpack::kVersion;
  managed->flags = dlpack::kReadOnlyFlag;
  return managed;
}

DLManagedTensor* to_dlpack(const Tensor& x, Location location) {
  return export_tensor<DLManagedTensor>(Call("to_dlpack", location, {&x}), x);
}

}  // namespace sinter
