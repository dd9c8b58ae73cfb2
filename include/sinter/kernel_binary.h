// A kernel's code, as a backend loads it.
#pragma once

#include <cstdint>
#include <string>

#include "sinter/export.h"
#include "sinter/operation.h"

namespace sinter {

/// A kernel takes one block of arguments, and runs as a row of workgroups numbered from 0.
///
/// CUDA: `code` is PTX, without a final NUL. The block is the entry's one parameter, and the grid is one-dimensional.
///
/// Vulkan: `code` is SPIR-V 1.5 or earlier that uses no descriptors. A block of at most `Target::inline_argument_bytes`
/// is the push constants; for a larger one, they are its 16-byte aligned device address. A workgroup's number is
/// `x + nx * (y + ny * z)`, and the kernel ignores numbers that folding the grid has added.
///
/// CPU: `code` is position-independent, refers to nothing outside itself, and must be mapped at a page boundary. A
/// `CpuEntry` at `entry_offset` does the whole of one workgroup.
struct KernelBinary {
  /// The entry point.
  std::string name = {};
  Bytes code = {};
  std::uint32_t entry_offset = 0;
  std::uint32_t workgroup_size = 1;
  /// CUDA's dynamic shared memory, or the 64-byte aligned scratch that a CPU kernel is given.
  std::uint32_t shared_bytes = 0;
  /// On CUDA: it waits for the kernel before it by itself, and so may be launched before that one ends.
  bool starts_early = false;
  /// On CUDA, for generated kernels alone: the tensor maps that are further parameters of the entry.
  std::uint32_t tensor_maps = 0;
};

/// The entry point of a CPU kernel.
using CpuEntry = void (*)(const void* arguments, std::uint32_t workgroup, void* scratch);

/// What `Operation::kernels` gives for code of one's own. It holds the whole binary, and so does its key in the caches.
SINTER_API Bytes describe_kernel(const KernelBinary& binary);

}  // namespace sinter
