// Weights in GGML's block formats. Kernels decode them as they read them, so they never take more than their own bytes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <optional>
#include <span>
#include <string_view>
#include <tuple>
#include <vector>

#include "sinter/tensor.h"
#include "sinter/tree.h"

namespace sinter {

/// A way to store blocks of consecutive elements. Each has the number that GGML and GGUF give it.
enum class QuantFormat : std::uint8_t {
  kQ4_0 = 2,
  kQ4_1 = 3,
  kQ5_0 = 6,
  kQ5_1 = 7,
  kQ8_0 = 8,
  kQ4_K = 12,
  kQ5_K = 13,
  kQ6_K = 14
};

/// Every format, in the order of the enumeration.
inline constexpr QuantFormat kAllQuantFormats[] = {QuantFormat::kQ4_0, QuantFormat::kQ4_1, QuantFormat::kQ5_0,
                                                   QuantFormat::kQ5_1, QuantFormat::kQ8_0, QuantFormat::kQ4_K,
                                                   QuantFormat::kQ5_K, QuantFormat::kQ6_K};

/// The format as GGML spells it: "Q4_K". A value outside the enumeration is "invalid".
SINTER_API std::string_view name(QuantFormat format);
/// Prints `name(format)`.
SINTER_API std::ostream& operator<<(std::ostream& out, QuantFormat format);
/// The elements in one block, and its size. Both throw `kInvalidArgument` for a value outside the enumeration.
SINTER_API int block_elements(QuantFormat format);
SINTER_API int block_bytes(QuantFormat format);

/// An immutable array on a device, whose last axis is whole blocks. Copies share the value. It is a tree, so compiled
/// functions can take one.
class SINTER_API QuantizedTensor {
 public:
  /// A handle to nothing, which every op refuses with `kInvalidArgument`.
  QuantizedTensor() = default;

  [[nodiscard]] bool defined() const { return words_.defined(); }
  [[nodiscard]] QuantFormat format() const { return format_; }
  /// In elements.
  [[nodiscard]] const Shape& shape() const { return shape_; }
  [[nodiscard]] Device device() const { return words_.device(); }
  /// The size of all its blocks.
  [[nodiscard]] std::int64_t bytes() const;

  /// The same value on `device`, as by `Tensor::to`.
  [[nodiscard]] QuantizedTensor to(Device device, Location location = Location::current()) const;
  /// Computes the value and waits for it. The blocks are those of one row after another, as GGML stores them.
  [[nodiscard]] std::vector<std::byte> to_blocks(Location location = Location::current()) const;

 private:
  friend struct QuantizedParts;
  friend struct TreeTraits<QuantizedTensor>;

  QuantFormat format_ = QuantFormat::kQ8_0;
  Shape shape_;
  Tensor words_;
  Tensor halves_;
};

template <>
struct TreeTraits<QuantizedTensor> {
  static auto members(auto& self) { return std::tie(self.format_, self.shape_, self.words_, self.halves_); }
};

/// Copies blocks that are as GGML stores them to the device.
SINTER_API QuantizedTensor from_blocks(std::span<const std::byte> blocks, Shape shape, QuantFormat format,
                                       std::optional<Device> device = {}, Location location = Location::current());
/// A tensor whose blocks have no bit set, and whose elements all equal 0. Its memory is allocated at once.
SINTER_API QuantizedTensor quantized_zeros(Shape shape, QuantFormat format, std::optional<Device> device = {},
                                           Location location = Location::current());
/// The blocks that GGML's reference code makes of `x` as f32, for Q8_0 or Q4_0. The work starts at once, as by `eval`,
/// unless a function is being traced.
SINTER_API QuantizedTensor quantize(Tensor x, QuantFormat format, Location location = Location::current());

/// The elements, computed in f32 and cast to the floating `dtype`. In f32 they have GGML's bits. Like a view, the
/// result is not stored for the ops that read it, unless it is itself evaluated or its handle is used in a second
/// evaluation.
SINTER_API Tensor dequantize(QuantizedTensor x, DType dtype = f32, Location location = Location::current());

/// `linear` with the dequantized weight. Sums are in f32, and the result has the floating dtype of `x`. If that is f16
/// or bf16 and `x` has more than four rows, the weights are rounded to it, which lets tensor cores multiply them.
SINTER_API Tensor linear(Tensor x, QuantizedTensor weight, std::optional<Tensor> bias = {},
                         Location location = Location::current());
/// `embedding` of the dequantized weight. Only the rows at `indices` are decoded.
SINTER_API Tensor embedding(Tensor indices, QuantizedTensor weight, DType dtype = f32,
                            Location location = Location::current());

}  // namespace sinter
