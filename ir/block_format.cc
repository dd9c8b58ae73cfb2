// Each format is a row of `kFormats` and the function that it names. Kernels and the interpreter both follow those.
#include "ir/block_format.h"

#include <algorithm>

namespace sinter {

/// Builds the value of one element from the words and the scales of its block.
class BlockDecoder {
 public:
  /// An index that is linear in the digits of the element's position in its block.
  struct Index {
    friend Index operator+(Index a, Index b) { return {a.algebra, a.algebra->scale_add(a.id, 1, b.id)}; }
    friend Index operator+(int a, Index b) { return Index{b.algebra, b.algebra->constant(a)} + b; }
    friend Index operator*(int a, Index b) {
      return {b.algebra, b.algebra->scale_add(b.id, a, b.algebra->constant(0))};
    }

    IndexAlgebra* algebra;
    ExprId id;
  };

  /// A u32.
  struct Word {
    friend Word operator&(Word a, std::uint32_t b) { return a.with(Op::kAnd, a.constant(b)); }
    friend Word operator^(Word a, std::uint32_t b) { return b == 0 ? a : a.with(Op::kXor, a.constant(b)); }
    friend Word operator*(Word a, std::uint32_t b) { return a.with(Op::kMultiply, a.constant(b)); }
    friend Word operator|(Word a, Word b) { return a.with(Op::kOr, b.id); }
    friend Word operator<<(Word a, std::uint32_t b) { return a.with(Op::kShiftLeft, a.constant(b)); }
    friend Word operator>>(Word a, std::uint32_t b) { return a.with(Op::kShiftRight, a.constant(b)); }
    friend Word operator>>(Word a, Index b) {
      const ExprId count = a.algebra->value({ExprKind::kPosition, i64, {}, {b.id}});
      return a.with(Op::kShiftRight, a.algebra->value({ExprKind::kApply, u32, Op::kCast, {count}}));
    }

    [[nodiscard]] ExprId constant(std::uint32_t bits) const {
      return algebra->value({.kind = ExprKind::kConstant, .dtype = u32, .immediate = bits});
    }
    [[nodiscard]] Word with(Op op, ExprId other) const {
      return {algebra, algebra->value({ExprKind::kApply, u32, op, {id, other}})};
    }

    IndexAlgebra* algebra;
    ExprId id;
  };

  /// `read` takes the numbers of words and scales within the block.
  BlockDecoder(IndexAlgebra& algebra, const BlockFormat& block_format, ExprId element, PlaneReader read)
      : format(block_format), algebra_(algebra), element_(element), read_(std::move(read)) {}

  /// `element / step % count`.
  Index digit(int step, int count) { return {&algebra_, algebra_.remainder(algebra_.quotient(element_, step), count)}; }
  /// The first bit of the element's byte, where consecutive elements have consecutive bytes.
  Index byte() { return 8 * digit(1, 4); }

  Word word(Index number) { return {&algebra_, read_(0, number.id)}; }
  Word word(int number) { return word({&algebra_, algebra_.constant(number)}); }
  Word either(Index bit, Word if_clear, Word if_set) {
    return {&algebra_, algebra_.select(algebra_.below(bit.id, 1), if_clear.id, if_set.id)};
  }

  // The rest are f32.
  ExprId half(int number) { return real(Op::kCast, {read_(1, algebra_.constant(number))}); }
  ExprId field(Word word, Index first_bit, int width, int zero = 0) {
    return algebra_.value({ExprKind::kField, f32, {}, {word.id, first_bit.id}, {}, BitField{width, zero}.immediate()});
  }
  ExprId times(ExprId a, ExprId b) { return real(Op::kMultiply, {a, b}); }
  /// `a * b + c`. No product of a format has more than 24 bits, so contracting one changes nothing.
  ExprId times_plus(ExprId a, ExprId b, ExprId c) {
    return algebra_.value({ExprKind::kMultiplyAdd, f32, {}, {a, b, c}});
  }
  ExprId negative(ExprId a) { return real(Op::kNegative, {a}); }

  const BlockFormat& format;

 private:
  ExprId real(Op op, SmallVector<ExprId, 3> operands) {
    return algebra_.value({ExprKind::kApply, f32, op, std::move(operands)});
  }

  IndexAlgebra& algebra_;
  ExprId element_;
  PlaneReader read_;
};

namespace {

constexpr std::uint32_t kLowNibbles = 0x0f0f0f0f;

// Q4_0 and Q8_0: a scale, and the codes that `BlockFormat::code_bits` describes.
ExprId plain_codes(BlockDecoder& b) {
  const int bits = b.format.code_bits();
  const auto codes = b.word(b.digit(4, b.format.words)) ^ b.format.code_flip();
  const auto first_bit = b.byte() + (bits * b.digit(4 * b.format.words, 8 / bits));
  return b.times(b.half(0), b.field(codes, first_bit, bits, b.format.code_zero()));
}

// A scale, an offset, and unsigned codes in the places of Q4_0's.
ExprId q4_1(BlockDecoder& b) {
  const ExprId code = b.field(b.word(b.digit(4, 4)), b.byte() + (4 * b.digit(16, 2)), 4);
  const ExprId scale = b.half(0);
  return b.times_plus(scale, code, b.half(1));
}

// A word with the fifth bit of each code, and then the low four bits as in Q4_0.
ExprId five_bit_code(BlockDecoder& b, int zero) {
  constexpr std::uint32_t kToFifthBits = 0x02040810;  // Moves bit i of a nibble to bit 4 of byte i.
  const auto low = (b.word(1 + b.digit(4, 4)) >> (4 * b.digit(16, 2))) & kLowNibbles;
  const auto high = (((b.word(0) >> (4 * b.digit(4, 8))) & 0xf) * kToFifthBits) & 0x10101010;
  return b.field(low | high, b.byte(), 5, zero);
}

ExprId q5_0(BlockDecoder& b) {
  const ExprId code = five_bit_code(b, 16);
  return b.times(b.half(0), code);
}

ExprId q5_1(BlockDecoder& b) {
  const ExprId code = five_bit_code(b, 0);
  const ExprId scale = b.half(0);
  return b.times_plus(scale, code, b.half(1));
}

// Two scales, for a factor and for an offset. Three words hold a 6-bit multiplier of either for each 32 elements: the
// first four in the low bits of a word's bytes, and the others in those bytes' top bits and a nibble of the third word.
ExprId with_multipliers(BlockDecoder& b, ExprId code) {
  const auto scaled = [&](int which) {
    const auto own = b.word(which);
    const auto later = ((b.word(2) >> (4 * which)) & kLowNibbles) | ((own >> 2) & 0x30303030);
    return b.times(b.half(which), b.field(b.either(b.digit(128, 2), own, later), 8 * b.digit(32, 4), 6));
  };
  const ExprId factor = scaled(0);
  return b.times_plus(factor, code, b.negative(scaled(1)));
}

// After the multipliers, 32 bytes for each 64 elements, the first half of them in the low nibbles.
ExprId q4_k(BlockDecoder& b) {
  const auto codes = b.word(3 + (8 * b.digit(64, 4)) + b.digit(4, 8));
  return with_multipliers(b, b.field(codes, b.byte() + (4 * b.digit(32, 2)), 4));
}

// After the multipliers, 32 bytes that each have a fifth bit for each 32 elements. Then the low four bits as in Q4_K.
ExprId q5_k(BlockDecoder& b) {
  const auto low = (b.word(11 + (8 * b.digit(64, 4)) + b.digit(4, 8)) >> (4 * b.digit(32, 2))) & kLowNibbles;
  const auto high = (b.word(3 + b.digit(4, 8)) >> b.digit(32, 8)) & 0x01010101;
  return with_multipliers(b, b.field(low | (high << 4), b.byte(), 5));
}

// The low four bits, in 64 bytes for each 128 elements; the high two, in 32 bytes for each 128; a signed byte for each
// 16 elements; and the scale that those bytes multiply.
ExprId q6_k(BlockDecoder& b) {
  const auto low = (b.word((16 * b.digit(128, 2)) + b.digit(4, 16)) >> (4 * b.digit(64, 2))) & kLowNibbles;
  const auto high = (b.word(32 + (8 * b.digit(128, 2)) + b.digit(4, 8)) >> (2 * b.digit(32, 4))) & 0x03030303;
  const ExprId multiplier = b.field(b.word(48 + b.digit(64, 4)) ^ 0x80808080, 8 * b.digit(16, 4), 8, 128);
  return b.times(b.times(b.half(0), multiplier), b.field(low | (high << 4), b.byte(), 6, 32));
}

constexpr BlockFormat kFormats[] = {
    {QuantFormat::kQ4_0, "Q4_0", 32, 4, 1, true, plain_codes}, {QuantFormat::kQ4_1, "Q4_1", 32, 4, 2, true, q4_1},
    {QuantFormat::kQ5_0, "Q5_0", 32, 5, 1, true, q5_0},        {QuantFormat::kQ5_1, "Q5_1", 32, 5, 2, true, q5_1},
    {QuantFormat::kQ8_0, "Q8_0", 32, 8, 1, true, plain_codes}, {QuantFormat::kQ4_K, "Q4_K", 256, 35, 2, true, q4_k},
    {QuantFormat::kQ5_K, "Q5_K", 256, 43, 2, true, q5_k},      {QuantFormat::kQ6_K, "Q6_K", 256, 52, 1, false, q6_k},
};
static_assert(std::ranges::equal(kFormats, kAllQuantFormats, {}, &BlockFormat::format));

}  // namespace

const BlockFormat* find_block_format(std::int64_t number) {
  const auto* found = std::ranges::find(kFormats, number,
                                        [](const BlockFormat& each) { return static_cast<std::int64_t>(each.format); });
  return found == std::end(kFormats) ? nullptr : found;
}

ExprId decode_element_at(IndexAlgebra& algebra, const Graph& graph, const Node& node, ExprId position,
                         const PlaneReader& read) {
  const BlockFormat& format = block_format(node);
  const std::int64_t length = node.shape.back();
  const std::int64_t panel_rows = graph.operand(node).shape.back();
  const ExprId row = algebra.quotient(position, length);
  const ExprId column = algebra.remainder(position, length);
  const ExprId panel = algebra.quotient(row, panel_rows);
  const ExprId block = algebra.scale_add(panel, length / format.elements, algebra.quotient(column, format.elements));
  const ExprId lane = algebra.remainder(row, panel_rows);
  BlockDecoder decoder(algebra, format, algebra.remainder(column, format.elements), [&](int operand, ExprId number) {
    const ExprId line = algebra.scale_add(block, operand == 0 ? format.words : format.halves, number);
    return read(operand, algebra.scale_add(line, panel_rows, lane));
  });
  return format.decode(decoder);
}

}  // namespace sinter
