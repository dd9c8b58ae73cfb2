// What goes into the code generator and what comes out, and the one entry point of libsinter_codegen.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>

#include "ir/archive.h"
#include "sinter/device.h"
#include "sinter/dtype.h"
#include "sinter/kernel_binary.h"
#include "sinter/version.h"

namespace sinter {

/// A hash of the sources and of LLVM's version. Cache keys hold it, and the two libraries must agree on it.
std::string_view build_id();

auto fields(Record<MatrixShape> auto& s) { return std::tie(s.rows, s.columns, s.depth); }
auto fields(Record<Target> auto& t) {
  return std::tie(t.kind, t.architecture, t.subgroup_size, t.vector_bytes, t.inline_argument_bytes, t.has_f64,
                  t.preserves_special_values, t.preserves_subnormals, t.f16_matrices, t.bf16_matrices);
}

/// Two mma.sync.m16n8k16 side by side.
inline constexpr MatrixShape kCudaMatrixShape{16, 16, 16};

/// The shape of the matrices that the target multiplies in this dtype, if it has any.
inline std::optional<MatrixShape> matrix_shape(const Target& target, DType dtype) {
  if (target.kind == DeviceKind::kCuda && is_half(dtype)) return kCudaMatrixShape;
  const MatrixShape& shape = dtype == f16 ? target.f16_matrices : target.bf16_matrices;
  return is_half(dtype) && shape.depth > 0 ? std::optional(shape) : std::nullopt;
}

/// Whether the target is CUDA on Hopper or later, which has clusters of workgroups, and can launch a kernel while the
/// one before it runs.
inline bool has_clusters(const Target& target) {
  return target.kind == DeviceKind::kCuda && !target.architecture.starts_with("sm_8");
}

/// The workgroups in the largest cluster that every such device can run.
inline constexpr int kLargestCluster = 8;

/// All that the code generator reads. Its encoding is the kernel's cache key.
struct CompileRequest {
  std::string build;
  Target target;
  /// An encoded `KernelDescription`.
  Bytes description;
};

auto fields(Record<CompileRequest> auto& r) { return std::tie(r.build, r.target, r.description); }

auto fields(Record<KernelBinary> auto& b) {
  return std::tie(b.name, b.code, b.entry_offset, b.workgroup_size, b.shared_bytes, b.starts_early, b.tensor_maps);
}

/// The binary, if `description` is from `describe_kernel`. Throws `kBadFile` if it is damaged.
std::optional<KernelBinary> described_binary(ByteView description);

/// Compiles an encoded `CompileRequest`, and calls `reply` once: with an encoded `KernelBinary` if it then returns
/// true, and with the text of an error otherwise. It may be called from several threads, and does not throw.
using CompileReply = void (*)(void* context, const void* data, std::size_t size);
using CompileEntry = bool (*)(const void* request, std::size_t size, CompileReply reply, void* context);
inline constexpr const char* kCompileEntryName = "sinter_codegen_compile_v1";
/// The file has the whole version in its name, so that several releases can share a folder.
inline std::string codegen_library_name() { return "libsinter_codegen.so." + std::string(version()); }

}  // namespace sinter
