// The part of cuBLASLt that Sinter uses, declared here so that neither building nor running needs it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace sinter::cublaslt {

/// `cublasStatus_t`, of which 0 is success.
using Status = int;

/// `cudaDataType_t`, `cublasComputeType_t` and `cublasOperation_t`.
enum class DataType : int { kF32 = 0, kF64 = 1, kF16 = 2, kBF16 = 14 };
enum class ComputeType : int { kF32 = 68, kF64 = 70 };
enum class Transposition : std::int32_t { kNone = 0, kTransposed = 1 };

/// `cublasLtMatmulDescAttributes_t`, whose values are a `Transposition`.
enum class ProductAttribute : int { kTransposeA = 3, kTransposeB = 4 };
/// `cublasLtMatrixLayoutAttribute_t`. The count has 32 bits, and the stride 64.
enum class LayoutAttribute : int { kBatchCount = 5, kBatchStride = 6 };
/// `cublasLtMatmulPreferenceAttributes_t`. The first has 64 bits, and the others 32.
enum class PreferenceAttribute : int {
  kMaxWorkspaceBytes = 1,
  kReductionSchemeMask = 3,
  kMinAlignmentA = 5,
  kMinAlignmentB = 6,
  kMinAlignmentC = 7,
  kMinAlignmentD = 8,
};
/// `CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE`: the parts of a split product are added in the type that it is summed in.
inline constexpr std::uint32_t kReduceInComputeType = 2;

using Handle = struct OpaqueHandle*;
using Product = struct OpaqueProduct*;
using Layout = struct OpaqueLayout*;
using Preference = struct OpaquePreference*;

/// `cublasLtMatmulAlgo_t`.
struct Algorithm {
  std::array<std::uint64_t, 8> data;
};

/// `cublasLtMatmulHeuristicResult_t`.
struct Suggestion {
  Algorithm algorithm;
  std::size_t workspace_bytes;
  Status status;
  float waves;
  std::array<int, 4> reserved;
};

struct Library {
  const char* (*status_name)(Status);
  Status (*create)(Handle*);

  Status (*create_product)(Product*, ComputeType, DataType scale);
  Status (*set_product)(Product, ProductAttribute, const void*, std::size_t);
  Status (*destroy_product)(Product);

  Status (*create_layout)(Layout*, DataType, std::uint64_t rows, std::uint64_t columns, std::int64_t leading);
  Status (*set_layout)(Layout, LayoutAttribute, const void*, std::size_t);
  Status (*destroy_layout)(Layout);

  Status (*create_preference)(Preference*);
  Status (*set_preference)(Preference, PreferenceAttribute, const void*, std::size_t);
  Status (*destroy_preference)(Preference);

  Status (*suggest)(Handle, Product, Layout a, Layout b, Layout c, Layout d, Preference, int wanted, Suggestion*,
                    int* found);
  /// D = alpha A B + beta C, for column-major matrices.
  Status (*matmul)(Handle, Product, const void* alpha, const void* a, Layout, const void* b, Layout, const void* beta,
                   const void* c, Layout, void* d, Layout, const Algorithm*, void* workspace,
                   std::size_t workspace_bytes, void* stream);
};

/// Loads the library on the first call, which takes a while. Null if it is not installed, or too new for the driver.
const Library* library();

}  // namespace sinter::cublaslt
