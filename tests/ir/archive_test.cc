// The canonical byte encoding.
#include "ir/archive.h"

#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "ir/kernel.h"

namespace sinter {
namespace {

using Limits = std::numeric_limits<std::int64_t>;

std::vector<Expr> sample() {
  return {{ExprKind::kSum, i64, Op::kAdd, {0, 127, 128, 1U << 31}, {{Limits::min()}, {-1, 7}, {Limits::max()}}},
          {.kind = ExprKind::kConstant, .dtype = f64, .immediate = ~std::uint64_t{0}}};
}

TEST(Archive, WhatIsEncodedDecodesToTheSameValue) {
  EXPECT_EQ(decode<std::vector<Expr>>(encode(sample())), sample());
  const std::vector<std::string> texts = {"", std::string("a\0b", 3)};
  EXPECT_EQ(decode<std::vector<std::string>>(encode(texts)), texts);
  EXPECT_EQ(decode<double>(encode(-0.1)), -0.1);
}

TEST(Archive, ValuesThatDifferOnlyInTheirBoundariesOrSignsGetDifferentBytes) {
  EXPECT_NE(encode(std::string("ab"), std::string("c")), encode(std::string("a"), std::string("bc")));
  EXPECT_NE(encode(0.0), encode(-0.0));
}

TEST(Archive, ARecordThatIsCutShortOrTooLongThrows) {
  Bytes bytes = encode(sample());
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_THROW(decode<std::vector<Expr>>(ByteView(bytes).first(size)), Error) << size;
  }
  bytes.emplace_back();
  EXPECT_THROW(decode<std::vector<Expr>>(bytes), Error);
}

TEST(Archive, AnImpossibleLengthOrAnEndlessIntegerThrows) {
  EXPECT_THROW(decode<std::vector<Expr>>(encode(Limits::max())), Error);
  Bytes endless(11, std::byte{0x80});
  endless.back() = std::byte{0};
  EXPECT_THROW(decode<std::uint64_t>(endless), Error);
}

}  // namespace
}  // namespace sinter
