// Index arithmetic against brute force: simplification, lane analysis, reciprocals and the composition of views.
#include <algorithm>
#include <cstdint>
#include <numeric>
#include <optional>
#include <random>
#include <utility>
#include <vector>

#include "gtest/gtest.h"
#include "ir/index_algebra.h"
#include "ir/lanes.h"
#include "ir/view.h"

namespace sinter {
namespace {

using Numbers = std::vector<std::int64_t>;

constexpr int kSeeds = 400;
// Small, with many factors in common, so that every rule of the algebra fires.
constexpr std::int64_t kSizes[] = {1, 2, 3, 4, 4, 5, 6, 8, 8, 12, 16};

class Dice {
 public:
  explicit Dice(int seed) : engine_(seed) {}

  std::int64_t below(std::int64_t limit) { return static_cast<std::int64_t>(engine_() % limit); }
  std::int64_t size() { return kSizes[below(std::ssize(kSizes))]; }

  /// Some reshape of `elements`, sliced, flipped, broadcast and permuted.
  View view(std::int64_t elements) {
    View view;
    for (int axis = 0; axis < 2; ++axis) {
      const std::int64_t extent = std::gcd(elements, size());
      view.shape.push_back(extent);
      elements /= extent;
    }
    view.shape.push_back(elements);
    view.strides = contiguous_strides(view.shape);
    for (int axis = 0; axis < 3; ++axis) alter(view.shape[axis], view.strides[axis], view.offset);
    const std::int64_t other = below(3);
    std::swap(view.shape[2], view.shape[other]);
    std::swap(view.strides[2], view.strides[other]);
    return view;
  }

 private:
  void alter(std::int64_t& extent, std::int64_t& stride, std::int64_t& offset) {
    const std::int64_t choice = below(8);
    if (choice == 0) {
      offset += (extent - 1) * stride;
      stride = -stride;
    } else if (choice == 1) {
      const std::int64_t start = below(extent);
      const std::int64_t step = 1 + below(2);
      offset += start * stride;
      extent = (extent - start + step - 1) / step;
      stride *= step;
    } else if (choice == 2) {
      stride = 0;
    }
  }

  std::mt19937_64 engine_;
};

std::int64_t source_of(const View& view, std::int64_t position) {
  std::int64_t source = view.offset;
  for (std::size_t axis = view.shape.size(); axis-- > 0; position /= view.shape[axis]) {
    source += position % view.shape[axis] * view.strides[axis];
  }
  return source;
}

Numbers sources_of(const View& view) {
  Numbers sources;
  for (std::int64_t i = 0; i < element_count(view.shape); ++i) sources.push_back(source_of(view, i));
  return sources;
}

/// Random index expressions over a grid of rows by columns, and what each should be at every point.
class RandomIndices {
 public:
  explicit RandomIndices(int seed) : dice_(seed), rows_(dice_.size()), columns_(8 * dice_.size()) {
    add(algebra.dimension(Dim::kElement, rows_), [&](std::int64_t point) { return point / columns_; });
    add(algebra.dimension(Dim::kReduced, columns_), [&](std::int64_t point) { return point % columns_; });
    add(algebra.scale_add(indices[0].first, columns_, indices[1].first), [](std::int64_t point) { return point; });
    for (int step = 0; step < 8; ++step) grow();
  }

  [[nodiscard]] std::int64_t points() const { return rows_ * columns_; }

  /// The value of every expression of the algebra at a point.
  [[nodiscard]] Numbers evaluate(std::int64_t point) const {
    Numbers values;
    for (const Expr& expr : algebra.exprs()) values.push_back(evaluate(expr, values, point));
    return values;
  }

  IndexAlgebra algebra;
  std::vector<std::pair<ExprId, Numbers>> indices;

 private:
  void add(ExprId id, const auto& at) {
    Numbers values(points());
    for (std::int64_t point = 0; point < points(); ++point) values[point] = at(point);
    indices.emplace_back(id, std::move(values));
  }

  void grow() {
    const auto pick = [&] {
      return indices[dice_.below(2) == 0 ? indices.size() - 1 : dice_.below(std::ssize(indices))];
    };
    const std::pair a = pick();
    const std::pair b = pick();
    const std::int64_t size = dice_.size();
    const std::int64_t extent = std::ranges::max(a.second) + 1;
    const std::int64_t start = dice_.below(extent) / size * size;
    const View view = dice_.view((extent + 23) / 24 * 24);
    switch (dice_.below(6)) {
      case 0:
        add(algebra.quotient(a.first, size), [&](std::int64_t i) { return a.second[i] / size; });
        break;
      case 1:
        add(algebra.remainder(a.first, size), [&](std::int64_t i) { return a.second[i] % size; });
        break;
      case 2:
        add(algebra.scale_add(a.first, size, b.first),
            [&](std::int64_t i) { return (a.second[i] * size) + b.second[i]; });
        break;
      case 3:
        add_clamp(algebra.scale_add(a.first, 1, algebra.constant(-start)), size);
        break;
      default:
        add(algebra.apply(view, algebra.remainder(a.first, element_count(view.shape))),
            [&](std::int64_t i) { return source_of(view, a.second[i]); });
    }
  }

  void add_clamp(ExprId index, std::int64_t extent) {
    const ExprId id = algebra.clamp(index, extent);
    add(id, [&](std::int64_t point) {
      const Numbers values = evaluate(point);
      const bool inside = values[index] >= 0 && values[index] < extent;
      return inside ? values[index] : clamped(values[id], extent);  // Any result in the range is right.
    });
  }

  // Outside the range a clamp may give any index in it, and a kernel's keeps the lanes of a vector consecutive.
  static std::int64_t clamped(std::int64_t index, std::int64_t extent) { return ((index % extent) + extent) % extent; }

  [[nodiscard]] std::int64_t evaluate(const Expr& expr, const Numbers& values, std::int64_t point) const {
    const auto operand = [&](std::size_t i) { return values[expr.operands[i]]; };
    switch (expr.kind) {
      case ExprKind::kDimension:
        return static_cast<Dim>(expr.immediate) == Dim::kElement ? point / columns_ : point % columns_;
      case ExprKind::kQuotient:  // Kernels divide without a sign.
        return static_cast<std::int64_t>(static_cast<std::uint64_t>(operand(0)) / expr.sizes[0].value);
      case ExprKind::kRemainder:
        return operand(0) - (operand(1) * expr.sizes[0].value);
      case ExprKind::kClamp:
        return clamped(operand(0), expr.sizes[0].value);
      default: {
        std::int64_t sum = expr.sizes.back().value;
        for (std::size_t i = 0; i < expr.operands.size(); ++i) sum += operand(i) * expr.sizes[i].value;
        return sum;
      }
    }
  }

  Dice dice_;
  std::int64_t rows_;
  std::int64_t columns_;
};

TEST(IndexAlgebra, SimplifiedIndicesKeepTheirValuesAndStayInTheirRanges) {
  for (int seed = 0; seed < kSeeds; ++seed) {
    const RandomIndices random(seed);
    for (std::int64_t point = 0; point < random.points(); ++point) {
      const Numbers values = random.evaluate(point);
      for (const auto& [id, expected] : random.indices) {
        const auto [low, high] = random.algebra.range(id);
        ASSERT_TRUE(values[id] == expected[point] && low <= values[id] && values[id] <= high)
            << "seed " << seed << ", point " << point << ", expression " << id;
      }
    }
  }
}

TEST(IndexAlgebra, UndoingAFlipOrATransposeGivesTheSameExpression) {
  IndexAlgebra algebra;
  const ExprId position = algebra.dimension(Dim::kElement, 35);
  const View flip{{35}, {-1}, 34};
  EXPECT_EQ(algebra.apply(flip, algebra.apply(flip, position)), position);
  EXPECT_EQ(algebra.apply({{5, 7}, {1, 5}}, algebra.apply({{7, 5}, {1, 7}}, position)), position);
}

// What a kernel knows of its sizes once they are arguments.
std::vector<Expr> with_sizes_as_arguments(std::vector<Expr> exprs, int lanes) {
  for (Expr& expr : exprs) {
    for (Size& size : expr.sizes) {
      if (!size.is(0) && !size.is(1)) size = {size.is_multiple_of(lanes) ? lanes : 1, 1};
    }
  }
  return exprs;
}

bool holds(const LaneAnalysis& analysis, ExprId id, const std::vector<Numbers>& by_point) {
  const int lanes = analysis.vector().lanes;
  const int step = analysis.pattern(id) == LanePattern::kContiguous ? 1 : 0;
  for (std::int64_t point = 0; point < std::ssize(by_point); ++point) {
    const std::int64_t first = by_point[point / lanes * lanes][id];
    if (by_point[point][id] != first + (point % lanes * step)) return false;
    if (analysis.is_aligned(id) && first % lanes != 0) return false;
  }
  return true;
}

TEST(LaneAnalysis, WhatItClaimsHoldsInEveryVectorWhetherSizesAreFixedOrArguments) {
  int aligned_remainders = 0;
  for (int seed = 0; seed < kSeeds; ++seed) {
    const RandomIndices random(seed);
    std::vector<Numbers> by_point(random.points());
    for (std::int64_t point = 0; point < random.points(); ++point) by_point[point] = random.evaluate(point);
    const int lanes = 2 << (seed % 3);
    for (const auto& exprs : {random.algebra.exprs(), with_sizes_as_arguments(random.algebra.exprs(), lanes)}) {
      const LaneAnalysis analysis(exprs, {Dim::kReduced, lanes});
      for (ExprId id = 0; id < exprs.size(); ++id) {
        if (analysis.pattern(id) == LanePattern::kVarying) continue;
        ASSERT_TRUE(holds(analysis, id, by_point)) << "seed " << seed << ", expression " << id;
        aligned_remainders += exprs[id].kind == ExprKind::kRemainder && analysis.is_aligned(id) ? 1 : 0;
      }
    }
  }
  EXPECT_GT(aligned_remainders, 0) << "it would be right, and useless, if it claimed nothing";
}

TEST(Reciprocal, DividesExactlyOnBothSidesOfTheFirstAndLastMultiples) {
  constexpr std::uint64_t kLargest = (1U << 31) - 1;
  std::vector<std::uint64_t> divisors = {kLargest};
  Dice dice(0);
  for (std::uint64_t i = 1; i <= 2000; ++i)
    divisors.insert(divisors.end(), {i, 1 + static_cast<std::uint64_t>(dice.below(kLargest))});
  for (std::uint64_t power = 2; power < kLargest; power *= 2)
    divisors.insert(divisors.end(), {power - 1, power, power + 1});
  for (const std::uint64_t d : divisors) {
    const auto [multiplier, shift] = reciprocal(d);
    for (const std::uint64_t n : {d - 1, d, (kLargest / d * d) - 1, kLargest / d * d, kLargest}) {
      ASSERT_EQ((2 * n * multiplier) >> 32 >> shift, n / d) << n << " / " << d;
    }
  }
}

TEST(Views, CoalescingAndComposingKeepTheMap) {
  int composed_count = 0;
  for (int seed = 0; seed < 10 * kSeeds; ++seed) {
    Dice dice(seed);
    const std::int64_t elements = 12 * dice.size();
    const View inner = dice.view(elements);
    const View outer = dice.view(element_count(inner.shape));
    const Numbers sources = sources_of(inner);
    ASSERT_EQ(sources_of(coalesce(inner)), sources) << "seed " << seed;
    ASSERT_EQ(is_reshape(inner, elements), sources == sources_of({{elements}, {1}})) << "seed " << seed;

    const std::optional<View> composed = compose(outer, inner);
    if (!composed) continue;
    ++composed_count;
    Numbers expected = sources_of(outer);
    for (std::int64_t& position : expected) position = sources[position];
    ASSERT_EQ(sources_of(*composed), expected) << "seed " << seed;
  }
  EXPECT_GT(composed_count, kSeeds);
}

}  // namespace
}  // namespace sinter
