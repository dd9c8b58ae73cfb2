// The part of CUDA's driver API that Sinter uses, declared here so that building needs no toolkit.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

// The types that callers hand over have the names that cuda.h gives them.
struct CUctx_st;     // NOLINT(readability-identifier-naming)
struct CUstream_st;  // NOLINT(readability-identifier-naming)

namespace sinter::cuda {

/// `CUresult`. Only the values that are told apart have names.
enum class Status : int { kSuccess = 0, kOutOfMemory = 2, kDeinitialized = 4, kNotReady = 600 };

/// `CUdevice_attribute`.
enum class DeviceAttribute : int {
  kMaxThreadsPerBlock = 1,
  kClockKilohertz = 13,
  kMultiprocessors = 16,
  kMemoryClockKilohertz = 36,
  kMemoryBusBits = 37,
  kCapabilityMajor = 75,
  kCapabilityMinor = 76,
  kMaxSharedBytesOptIn = 97,
};

/// `CUjit_option`, `CUjitInputType`, `CUfunction_attribute` and `CUpointer_attribute`.
enum class JitOption : int { kErrorLogBuffer = 5, kErrorLogBufferBytes = 6, kTarget = 9 };
/// `CU_TARGET_COMPUTE_90A`.
inline constexpr std::uintptr_t kJitTargetSm90a = 0x10000 + 90;
enum class JitInput : int { kPtx = 1 };
enum class FunctionAttribute : int { kMaxDynamicSharedBytes = 8 };
enum class PointerAttribute : int {
  kContext = 1,
  kMemoryType = 2,
  kIsManaged = 8,
  kDeviceOrdinal = 9,
  kRangeStart = 11,
  kRangeSize = 12,
};

/// `CUmemorytype` and `CUstreamCaptureStatus`.
enum class MemoryType : unsigned { kNone = 0, kDevice = 2 };
enum class CaptureStatus : int { kNone = 0 };

inline constexpr unsigned kStreamNonBlocking = 0x1;
inline constexpr unsigned kEventDefault = 0x0;
inline constexpr unsigned kEventDisableTiming = 0x2;
inline constexpr unsigned kHostAllocDeviceMap = 0x2;

using DeviceHandle = int;
using DevicePointer = std::uint64_t;
using ContextHandle = CUctx_st*;
using StreamHandle = CUstream_st*;
using EventHandle = struct OpaqueEvent*;
using LinkHandle = struct OpaqueLink*;
using ModuleHandle = struct OpaqueModule*;
using FunctionHandle = struct OpaqueFunction*;
using GraphHandle = struct OpaqueGraph*;
using NodeHandle = struct OpaqueNode*;
using ExecutableHandle = struct OpaqueExecutable*;

/// `CUlaunchAttribute`, for one whose value is an int.
struct LaunchAttribute {
  enum class Id : int { kProgrammaticStreamSerialization = 6 };

  Id id;
  alignas(8) std::array<int, 16> value;
};

/// `CUlaunchConfig`.
struct LaunchConfig {
  std::array<unsigned, 3> grid;
  std::array<unsigned, 3> block;
  unsigned shared_bytes;
  StreamHandle stream;
  LaunchAttribute* attributes;
  unsigned attribute_count;
};

/// `CUDA_KERNEL_NODE_PARAMS_v2`. The driver reads the last two only if `function` is null.
struct KernelNode {
  FunctionHandle function;
  std::array<unsigned, 3> grid;
  std::array<unsigned, 3> block;
  unsigned shared_bytes;
  void** parameters;
  void** extras = nullptr;
  void* kernel = nullptr;
  ContextHandle context = nullptr;
};

/// `CUgraphEdgeData`. All zeros is an ordinary dependency.
struct GraphEdge {
  enum class Port : std::uint8_t { kDefault = 0, kProgrammatic = 1 };
  enum class Type : std::uint8_t { kDefault = 0, kProgrammatic = 1 };

  Port from_port = Port::kDefault;
  Port to_port = Port::kDefault;
  Type type = Type::kDefault;
  std::array<std::uint8_t, 5> reserved{};
};

/// Throws `Error`, with the driver's words for `status`: `kOutOfMemory` for that status, else `kDeviceFailure`.
[[noreturn]] void fail(Status status, std::string_view action, std::string_view detail = {});
/// Finds a symbol of libcuda, loading it first if need be. Throws `kDeviceUnavailable` if either is missing.
void* driver_symbol(const char* name);

/// One function of the driver. Calling it throws on failure.
template <typename... Parameters>
class Entry {
 public:
  explicit Entry(const char* name) : name_(name), function_(reinterpret_cast<Function>(driver_symbol(name))) {}

  void operator()(Parameters... arguments) const {
    if (const Status status = function_(arguments...); status != Status::kSuccess) fail(status, name_);
  }

  /// For callers that expect a failure, and for destructors: the driver may have shut down before they run.
  Status unchecked(Parameters... arguments) const { return function_(arguments...); }

 private:
  using Function = Status (*)(Parameters...);

  const char* name_;
  Function function_;
};

/// The driver's functions. A name with `_v2` is what cuda.h's macro makes of the plain one.
struct Driver {
  Entry<unsigned> init{"cuInit"};

  Entry<int*> device_count{"cuDeviceGetCount"};
  Entry<DeviceHandle*, int> get_device{"cuDeviceGet"};
  Entry<char*, int, DeviceHandle> device_name{"cuDeviceGetName"};
  Entry<int*, DeviceAttribute, DeviceHandle> device_attribute{"cuDeviceGetAttribute"};

  Entry<ContextHandle*, DeviceHandle> retain_primary_context{"cuDevicePrimaryCtxRetain"};
  Entry<DeviceHandle> release_primary_context{"cuDevicePrimaryCtxRelease_v2"};
  Entry<ContextHandle> push_context{"cuCtxPushCurrent_v2"};
  Entry<ContextHandle*> pop_context{"cuCtxPopCurrent_v2"};
  Entry<ContextHandle*> current_context{"cuCtxGetCurrent"};
  Entry<DeviceHandle*> context_device{"cuCtxGetDevice"};
  Entry<> synchronize_context{"cuCtxSynchronize"};

  Entry<DevicePointer*, std::size_t> allocate{"cuMemAlloc_v2"};
  Entry<DevicePointer> free{"cuMemFree_v2"};
  Entry<std::size_t*, std::size_t*> memory_info{"cuMemGetInfo_v2"};
  Entry<void**, std::size_t, unsigned> allocate_host{"cuMemHostAlloc"};
  Entry<void*> free_host{"cuMemFreeHost"};
  Entry<DevicePointer*, void*, unsigned> host_device_pointer{"cuMemHostGetDevicePointer_v2"};
  Entry<unsigned, PointerAttribute*, void**, DevicePointer> pointer_attributes{"cuPointerGetAttributes"};
  Entry<DevicePointer, const void*, std::size_t, StreamHandle> copy_to_device{"cuMemcpyHtoDAsync_v2"};
  Entry<void*, DevicePointer, std::size_t, StreamHandle> copy_to_host{"cuMemcpyDtoHAsync_v2"};
  Entry<DevicePointer, DevicePointer, std::size_t, StreamHandle> copy{"cuMemcpyAsync"};

  Entry<StreamHandle*, unsigned> create_stream{"cuStreamCreate"};
  Entry<StreamHandle> destroy_stream{"cuStreamDestroy_v2"};
  Entry<StreamHandle> synchronize_stream{"cuStreamSynchronize"};
  Entry<StreamHandle, EventHandle, unsigned> stream_wait_event{"cuStreamWaitEvent"};
  Entry<StreamHandle, ContextHandle*> stream_context{"cuStreamGetCtx"};
  Entry<StreamHandle, CaptureStatus*> stream_is_capturing{"cuStreamIsCapturing"};

  Entry<EventHandle*, unsigned> create_event{"cuEventCreate"};
  Entry<EventHandle> destroy_event{"cuEventDestroy_v2"};
  Entry<EventHandle, StreamHandle> record_event{"cuEventRecord"};
  Entry<EventHandle> query_event{"cuEventQuery"};
  Entry<EventHandle> synchronize_event{"cuEventSynchronize"};
  Entry<float*, EventHandle, EventHandle> elapsed_milliseconds{"cuEventElapsedTime"};

  Entry<unsigned, JitOption*, void**, LinkHandle*> create_link{"cuLinkCreate_v2"};
  Entry<LinkHandle, JitInput, void*, std::size_t, const char*, unsigned, JitOption*, void**> add_to_link{
      "cuLinkAddData_v2"};
  Entry<LinkHandle, void**, std::size_t*> complete_link{"cuLinkComplete"};
  Entry<LinkHandle> destroy_link{"cuLinkDestroy"};

  Entry<ModuleHandle*, const void*> load_module{"cuModuleLoadData"};
  Entry<ModuleHandle> unload_module{"cuModuleUnload"};
  Entry<FunctionHandle*, ModuleHandle, const char*> get_function{"cuModuleGetFunction"};
  Entry<FunctionHandle, FunctionAttribute, int> set_function_attribute{"cuFuncSetAttribute"};
  /// The grid's three sizes, the block's three, the dynamic shared bytes, the stream, the parameters and the extras.
  Entry<FunctionHandle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, StreamHandle, void**,
        void**>
      launch{"cuLaunchKernel"};
};

/// Loads and initializes the driver on the first call. It has no destructor, so it can be used after `main`.
const Driver& driver();

}  // namespace sinter::cuda
