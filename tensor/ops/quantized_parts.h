// What the ops on quantized tensors know of their insides. ir/block_format.h describes the planes.
#pragma once

#include <cstdint>
#include <utility>

#include "ir/block_format.h"
#include "sinter/quantized.h"
#include "tensor/ops/call.h"

namespace sinter {

/// How the rows of a quantized tensor fall into panels. Rows of zeros fill the last one.
struct Panels {
  /// Fails unless a tensor of `shape` can be in `quant_format`.
  Panels(const Call& call, const Shape& shape, QuantFormat quant_format);

  [[nodiscard]] Shape words() const { return {count, blocks, format.words, height}; }
  [[nodiscard]] Shape halves() const { return {count, blocks, format.halves, height}; }

  const BlockFormat& format;
  std::int64_t rows = 0;
  std::int64_t length = 0;
  /// In a row.
  std::int64_t blocks = 0;
  std::int64_t height = 0;
  std::int64_t count = 0;
};

struct QuantizedParts {
  static QuantizedTensor join(QuantFormat format, Shape shape, Tensor words, Tensor halves) {
    QuantizedTensor x;
    x.format_ = format;
    x.shape_ = std::move(shape);
    x.words_ = std::move(words);
    x.halves_ = std::move(halves);
    return x;
  }
  static auto& words(auto& x) { return x.words_; }
  static auto& halves(auto& x) { return x.halves_; }
};

}  // namespace sinter
