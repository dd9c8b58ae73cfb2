// Naming devices, and what providers and the cost model know about them.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <string>
#include <string_view>
#include <vector>

#include "sinter/export.h"

namespace sinter {

/// The backend that drives a device. `register_backend` gives further values.
enum class DeviceKind : std::uint8_t { kCpu, kCuda, kVulkan };

/// The name of a device. Making one opens nothing.
struct SINTER_API Device {
  static Device cpu() { return {DeviceKind::kCpu, 0}; }
  static Device cuda(int index = 0) { return {DeviceKind::kCuda, index}; }
  static Device vulkan(int index = 0) { return {DeviceKind::kVulkan, index}; }
  /// Reads "cpu", or the name of another backend with or without an index, as in "cuda" and "vulkan:1".
  static Device parse(std::string_view text);

  friend bool operator==(const Device&, const Device&) = default;

  DeviceKind kind = DeviceKind::kCpu;
  int index = 0;
};

/// The device as `Device::parse` reads it.
SINTER_API std::string to_string(Device device);
/// Prints `to_string(device)`.
SINTER_API std::ostream& operator<<(std::ostream& out, Device device);

/// A product that a subgroup does in one instruction: `rows` by `depth` times `depth` by `columns`, summed in f32.
/// All three are 0 if there is none.
struct MatrixShape {
  int rows = 0;
  int columns = 0;
  int depth = 0;

  friend bool operator==(const MatrixShape&, const MatrixShape&) = default;
};

/// All that the code generator knows of a device. It is part of every kernel's cache key.
struct Target {
  /// The kind of code: machine code, PTX or SPIR-V. It is one of the built-in kinds, whatever the backend.
  DeviceKind kind = DeviceKind::kCpu;
  /// "sm_90" on CUDA; LLVM's name for the instruction set on a CPU, such as "x86-64-v3"; empty on Vulkan.
  std::string architecture = {};
  /// Threads that can exchange values by shuffles; 1 where that cannot be relied on, and on a CPU.
  int subgroup_size = 1;
  /// The widest memory access of one thread, which on a CPU is the size of a vector register.
  int vector_bytes = 16;
  /// An argument block larger than this reaches the kernel through memory. Only Vulkan makes the distinction.
  int inline_argument_bytes = 0;
  bool has_f64 = true;
  /// Vulkan's float controls, for f32 and, where there is f64, for that too.
  bool preserves_special_values = true;
  bool preserves_subnormals = true;
  /// Vulkan's cooperative matrices. Each extent is 8 or 16, and subgroups then have 8 threads or more.
  MatrixShape f16_matrices = {};
  MatrixShape bf16_matrices = {};

  friend bool operator==(const Target&, const Target&) = default;
};

/// A device's limits and nominal rates. They are the same in every process, so plans are too.
struct DeviceProperties {
  std::string name = {};
  Target target = {};
  /// True for a Vulkan device that is emulated on the host.
  bool is_software = false;
  /// Multiprocessors on a GPU, worker threads on a CPU.
  int compute_units = 1;
  int max_workgroup_size = 1;
  /// The most shared memory that one workgroup may use.
  std::int64_t max_shared_bytes = 0;
  int max_argument_bytes = 4096;
  double bytes_per_second = 0;
  /// Scalar f32 operations, a multiply-add counting as two.
  double flops_per_second = 0;
  /// The same for f16 and bf16 matrix products.
  double matrix_flops_per_second = 0;
  double launch_seconds = 0;
  /// Of a copy between the host's ordinary memory and the device. The default is that of a PCIe bus.
  double transfer_bytes_per_second = 1e10;
  /// The most that one allocation can hold however much memory is free, or 0 if there is no such limit.
  std::int64_t max_allocation_bytes = 0;

  /// Sinter fills in these two, from the backend's name and capabilities.
  std::string backend = {};
  bool runs_generated_kernels = true;
};

/// The devices that can be opened on this machine, the CPU last.
SINTER_API std::vector<Device> devices();
/// Opens the device if need be. Throws `kDeviceUnavailable`, with the reason, if it is not there.
SINTER_API const DeviceProperties& properties(Device device);

}  // namespace sinter
