// How each expression of a kernel changes across the lanes of a vector. Scheduling uses this to choose vector widths,
// and the code generator to choose between scalar, vector and per-lane code.
#pragma once

#include <cstdint>
#include <vector>

#include "ir/kernel.h"

namespace sinter {

enum class LanePattern : std::uint8_t {
  kUniform,     ///< The same in every lane.
  kContiguous,  ///< An index that goes up by one from lane to lane.
  kVarying,     ///< Anything else.
};

class LaneAnalysis {
 public:
  LaneAnalysis(const std::vector<Expr>& exprs, Vectorization vector);

  [[nodiscard]] Vectorization vector() const { return vector_; }
  [[nodiscard]] LanePattern pattern(ExprId id) const { return facts_[id].pattern; }
  /// Whether an index is contiguous and starts at a multiple of the lane count.
  [[nodiscard]] bool is_aligned(ExprId id) const {
    return pattern(id) == LanePattern::kContiguous && facts_[id].multiple == vector_.lanes;
  }
  /// Whether the expression changes along the dimension. A reduction's result does not change along `Dim::kReduced`.
  [[nodiscard]] bool depends_on(ExprId id, Dim dim) const { return (facts_[id].dims & bit(dim)) != 0; }

 private:
  struct Facts {
    LanePattern pattern = LanePattern::kUniform;
    /// The greatest power of two, up to the lane count, that is known to divide an index in the first lane.
    std::int64_t multiple = 1;
    unsigned dims = 0;
  };

  static unsigned bit(Dim dim) { return 1U << static_cast<unsigned>(dim); }
  [[nodiscard]] Facts analyse(const Expr& expr) const;
  [[nodiscard]] Facts analyse_sum(const Expr& sum) const;

  Vectorization vector_;
  std::vector<Facts> facts_;
};

}  // namespace sinter
