#include "runtime/cuda/foreign.h"

#include <array>
#include <optional>

#include "absl/strings/str_cat.h"
#include "sinter/error.h"

namespace sinter::cuda {
namespace {

constexpr char kAdoptFirst[] = "call adopt_cuda_context before anything else uses the device";

/// What the driver knows of an address. For one that is not CUDA's it reports no error, and a type of none.
struct Allocation {
  explicit Allocation(Address address) {
    using enum PointerAttribute;
    std::array attributes{kMemoryType, kContext, kIsManaged, kDeviceOrdinal, kRangeStart, kRangeSize};
    std::array<void*, attributes.size()> values{&type, static_cast<void*>(&context), &is_managed, &ordinal, &start,
                                                &bytes};
    driver().pointer_attributes(attributes.size(), attributes.data(), values.data(), address.value);
  }

  MemoryType type = MemoryType::kNone;
  /// Null for memory from a pool or mapped by hand, which belongs to its device alone.
  ContextHandle context = nullptr;
  unsigned is_managed = 0;
  int ordinal = 0;
  DevicePointer start = 0;
  std::size_t bytes = 0;
};

}  // namespace

DeviceHandle device_of(ContextHandle context) {
  if (context == nullptr) throw Error(ErrorCode::kInvalidArgument, "the context is null");
  const ContextScope scope(context);
  DeviceHandle device = 0;
  if (!scope.pushed() || driver().context_device.unchecked(&device) != Status::kSuccess) {
    throw Error(ErrorCode::kInvalidArgument, "the driver does not accept the context; it may have been destroyed");
  }
  return device;
}

void check_stream(const Context& context, StreamHandle stream) {
  // A default stream's handle means that of the thread's current context, so the caller's stays current if it has one.
  ContextHandle current = nullptr;
  driver().current_context(&current);
  std::optional<ContextScope> scope;
  if (current == nullptr) scope.emplace(context);

  CaptureStatus capture = CaptureStatus::kNone;
  driver().stream_is_capturing(stream, &capture);
  if (capture != CaptureStatus::kNone) {
    throw Error(ErrorCode::kUnsupported,
                "the stream is being captured into a CUDA graph, which Sinter's work cannot join");
  }
  ContextHandle owner = nullptr;
  driver().stream_context(stream, &owner);
  if (owner != context.handle()) {
    throw Error(ErrorCode::kDeviceMismatch,
                absl::StrCat("the stream is of another CUDA context than Sinter uses on this device; name the stream's "
                             "device, and if its context is not the primary one, ",
                             kAdoptFirst));
  }
}

void check_memory(const Context& context, Address start, std::int64_t bytes) {
  const ContextScope scope(context);
  const Allocation allocation(start);
  if (allocation.type == MemoryType::kNone) {
    throw Error(ErrorCode::kInvalidArgument,
                "the address is not in CUDA memory; it may be the host's, or have been freed");
  }
  if (allocation.type == MemoryType::kDevice && allocation.is_managed == 0) {
    DeviceHandle device = 0;
    driver().get_device(&device, allocation.ordinal);
    if (device != context.device()) {
      throw Error(ErrorCode::kDeviceMismatch, absl::StrCat("the memory is on cuda:", allocation.ordinal));
    }
    if (allocation.context != nullptr && allocation.context != context.handle()) {
      throw Error(ErrorCode::kDeviceMismatch,
                  absl::StrCat("the memory is of another CUDA context than Sinter uses on this device; ", kAdoptFirst));
    }
  }
  const std::uint64_t room = allocation.start + allocation.bytes - start.value;
  if (allocation.bytes != 0 && room < static_cast<std::uint64_t>(bytes)) {
    throw Error(ErrorCode::kShapeMismatch,
                absl::StrCat("the elements span ", bytes, " bytes, and their CUDA allocation ends after ", room));
  }
}

}  // namespace sinter::cuda
