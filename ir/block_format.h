// The block formats of quantized tensors, and how a device holds them.
//
// A block is a few f16 scales and a run of 32-bit words. A device has the scales in one buffer and the words in
// another. Each is a *plane* of shape (..., panels, blocks of a row, scales or words of a block, rows of a panel). So a
// vector across rows is one aligned load, all its lanes are decoded by the same shifts, and a panel is one stretch of
// memory.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "ir/index_algebra.h"
#include "sinter/graph.h"
#include "sinter/quantized.h"

namespace sinter {

/// The rows of a panel, unless there are fewer in all: the lanes of the widest CPU register, and a cache line of words.
inline constexpr std::int64_t kPanelRows = 16;
/// The elements of the smallest block. The others are multiples of it.
inline constexpr int kSmallestBlock = 32;
/// A product with a quantized matrix and up to this many vectors decodes each weight once, and uses no tiles.
inline constexpr std::int64_t kMostQuantizedLines = 4;

class BlockDecoder;

struct BlockFormat {
  QuantFormat format;
  std::string_view name;
  int elements;
  int words;
  int halves;
  /// Whether GGML has the scales before the words, or after.
  bool halves_first;
  ExprId (*decode)(BlockDecoder&);

  [[nodiscard]] int bytes() const { return (4 * words) + (2 * halves); }
  /// The width of a code, in a format whose words hold nothing else. Byte `i` then has those of the elements `i`,
  /// `i + 4 * words` and so on, from its lowest bit up.
  [[nodiscard]] int code_bits() const { return 32 * words / elements; }
  /// What such a code is more than the integer that it stands for. A whole byte is signed, which is to say that it has
  /// `code_flip` in it too.
  [[nodiscard]] int code_zero() const { return 1 << (code_bits() - 1); }
  [[nodiscard]] std::uint32_t code_flip() const { return code_bits() == 8 ? 0x80808080 : 0; }
};

/// Null if no format has this number.
const BlockFormat* find_block_format(std::int64_t number);
/// Of a dequantize.
inline const BlockFormat& block_format(const Node& node) { return *find_block_format(node.attributes[0]); }

/// Gives the element of a dequantize's operand at an index: of the words for 0, and of the scales for 1.
using PlaneReader = std::function<ExprId(int operand, ExprId index)>;
/// The f32 value of a dequantize at a row-major position.
ExprId decode_element_at(IndexAlgebra& algebra, const Graph& graph, const Node& node, ExprId position,
                         const PlaneReader& read);

}  // namespace sinter
