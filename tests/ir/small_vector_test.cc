// `SmallVector` on both sides of the size at which it allocates.
#include "sinter/small_vector.h"

#include <numeric>
#include <utility>
#include <vector>

#include "gtest/gtest.h"

namespace sinter {
namespace {

using Small = SmallVector<int, 3>;
using Plain = std::vector<int>;

Plain counting(std::size_t size, int first) {
  Plain values(size);
  std::iota(values.begin(), values.end(), first);
  return values;
}

TEST(SmallVector, CopiesAndMovesAreIndependentWhateverTheSizes) {
  for (std::size_t from = 0; from < 10; ++from) {
    for (std::size_t to = 0; to < 10; ++to) {
      Small source = counting(9, 1);
      source.resize(from);
      Small copied = counting(to, 50);
      copied = source;
      Small moved = counting(to, 50);
      moved = std::exchange(source, {7, 8, 9, 10});
      EXPECT_EQ(copied, moved);
      moved.resize(from + 9, -1);
      EXPECT_EQ(Plain(copied), counting(from, 1));
      EXPECT_EQ(Plain(source), counting(4, 7));
      EXPECT_EQ(moved.back(), -1);
    }
  }
}

TEST(SmallVector, InsertsAndErasesAsAVectorDoes) {
  Small small;
  Plain plain;
  for (int i = 0; i < 20; ++i) {
    small.insert(small.begin() + (i / 2), i);
    plain.insert(plain.begin() + (i / 2), i);
    EXPECT_EQ(Plain(small), plain);
  }
  for (int i = 20; i-- > 0;) {
    small.erase(small.begin() + (i / 3));
    plain.erase(plain.begin() + (i / 3));
    EXPECT_EQ(Plain(small), plain);
  }
}

}  // namespace
}  // namespace sinter
