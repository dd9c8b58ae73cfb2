// Builds a kernel's expressions for exact shapes, simplifying index arithmetic from the ranges of its terms.
//
// Equal expressions get equal ids. Sums are kept flat and sorted, so indices that are equal usually get equal ids too;
// when they do not, the cost is a missed fusion or a needless division, never a wrong index.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "ir/kernel.h"
#include "sinter/graph.h"

namespace sinter {

class IndexAlgebra {
 public:
  /// The least and the greatest value that an index can have.
  struct Range {
    std::int64_t low = 0;
    std::int64_t high = 0;
  };

  [[nodiscard]] const std::vector<Expr>& exprs() const { return exprs_; }
  [[nodiscard]] Range range(ExprId index) const { return ranges_[index]; }

  /// An index as a sum without a constant, and that constant.
  std::pair<ExprId, std::int64_t> split_off_constant(ExprId index);
  /// The greatest number that is known to divide an index; 0 if the index is.
  [[nodiscard]] std::int64_t known_multiple(ExprId index) const;

  /// Adds a value as it stands.
  ExprId value(Expr expr) { return intern(std::move(expr), {}); }

  ExprId constant(std::int64_t value) { return sum({.offset = value}); }
  ExprId dimension(Dim dim, std::int64_t extent);
  /// `a * factor + b`.
  ExprId scale_add(ExprId a, std::int64_t factor, ExprId b);
  ExprId quotient(ExprId index, std::int64_t divisor);
  ExprId remainder(ExprId index, std::int64_t divisor);
  /// `index` where it is in [0, extent), and some index in that range elsewhere.
  ExprId clamp(ExprId index, std::int64_t extent);
  /// The boolean value that says whether `index` is in [0, extent).
  ExprId below(ExprId index, std::int64_t extent);
  /// `where` of three values.
  ExprId select(ExprId condition, ExprId if_true, ExprId if_false);
  /// An i64 value as an index along an axis; `check` is the buffer that reports one out of range.
  ExprId lookup(ExprId value, std::int64_t extent, std::uint32_t check);
  /// An `ExprKind::kMergeRank`.
  ExprId merge_rank(Expr expr);
  /// Where in its operand a view finds its element number `position`.
  ExprId apply(const View& view, ExprId position);

 private:
  struct Term {
    ExprId atom = 0;  // Never a sum.
    std::int64_t factor = 0;
  };
  struct Linear {
    SmallVector<Term, 6> terms;  // Sorted by atom, with no zero factor.
    std::int64_t offset = 0;

    void add(const Linear& other, std::int64_t factor);
  };
  /// An index as `high * divisor + low`, where `low` is not negative and has no term that the divisor divides.
  struct Split {
    ExprId high = 0;
    ExprId low = 0;
  };
  /// A split at a proper factor of a divisor, whose `low` is less than that factor.
  struct ExactSplit {
    std::int64_t factor = 0;
    Split parts;
  };

  ExprId intern(Expr expr, Range range);
  [[nodiscard]] Linear linear(ExprId index) const;
  [[nodiscard]] Range range(const Linear& linear) const;
  ExprId sum(Linear linear);
  bool recombine(Linear& linear) const;
  Split split(ExprId index, std::int64_t divisor);
  std::optional<ExactSplit> split_at_a_factor(ExprId index, std::int64_t divisor);
  ExprId quotient_of_low(ExprId low, std::int64_t divisor);

  std::vector<Expr> exprs_;
  std::vector<Range> ranges_;
  /// By an expression's hash. Where two collide, the later one takes the next hash that is free.
  absl::flat_hash_map<std::size_t, ExprId> ids_;
};

}  // namespace sinter
