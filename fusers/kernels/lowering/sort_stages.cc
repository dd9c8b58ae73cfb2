// An argsort, as a merge sort. Each pass is a loop in which every key finds its own place by binary searches in the
// runs that its run is merged with. So threads share nothing, and any length keeps the whole device busy.
#include <algorithm>
#include <bit>
#include <utility>

#include "fusers/kernels/lowering/stages.h"

namespace sinter {
namespace {

/// The logarithms of how many runs a pass merges. More at once means more searches, and fewer launches.
struct Fan {
  /// In the first pass, where a search is one comparison.
  int first = 0;
  int later = 0;
};
constexpr Fan kCpuFan{2, 1};
constexpr Fan kGpuFan{6, 2};

/// Keys, a row after another, and the coordinates that they started at.
struct Rows {
  Array keys;
  Array origins;
};

class MergeSort {
 public:
  explicit MergeSort(Stages& stages)
      : stages_(stages),
        lines_(lines_of(stages.core())),
        row_bits_(static_cast<int>(std::bit_width<std::uint64_t>(lines_.length - 1))) {}

  void run() {
    const Fan fan = stages_.on_cpu() ? kCpuFan : kGpuFan;
    Rows from = allocate_rows();
    Rows to = row_bits_ > fan.first ? allocate_rows() : Rows{};
    gather_keys(from.keys);
    int run_bits = 0;
    do {
      const int merged_bits = std::min(row_bits_, run_bits + (run_bits == 0 ? fan.first : fan.later));
      merge(from, to, run_bits, merged_bits);
      std::swap(from, to);
      run_bits = merged_bits;
    } while (run_bits < row_bits_);
  }

 private:
  Rows allocate_rows() {
    return {stages_.allocate(stages_.operand(0).dtype, lines_.elements()),
            stages_.allocate(row_bits_ <= 32 ? u32 : i64, lines_.elements())};
  }

  /// Where the operand and the result have a coordinate of the row that `Dim::kElement` is in.
  ExprId position_in_line(Stage& stage, ExprId coordinate) const {
    IndexAlgebra& algebra = stage.algebra();
    const ExprId row = algebra.quotient(stage.along(Dim::kElement), lines_.length);
    return stage.position(lines_, algebra.quotient(row, lines_.inner), coordinate,
                          algebra.remainder(row, lines_.inner));
  }

  void gather_keys(const Array& keys) {
    Stage stage(stages_, lines_.elements());
    const ExprId position = stage.along(Dim::kElement);
    const ExprId source = position_in_line(stage, stage.algebra().remainder(position, lines_.length));
    stage.write(keys, position, stage.read(stages_.operand(0), source));
    stages_.add(stage.draft());
  }

  // The first pass has no origins to read, and the last writes them alone, as the result.
  void merge(const Rows& from, const Rows& to, int run_bits, int merged_bits) {
    Stage stage(stages_, lines_.elements());
    IndexAlgebra& algebra = stage.algebra();
    const ExprId position = stage.along(Dim::kElement);
    const ExprId coordinate = algebra.remainder(position, lines_.length);
    const ExprId key = stage.read(from.keys, position);
    const ExprId rank = algebra.merge_rank({.kind = ExprKind::kMergeRank,
                                            .operands = {key, position, coordinate},
                                            .sizes = {{lines_.length}, {run_bits}, {merged_bits}},
                                            .immediate = stage.buffer(from.keys.buffer)});
    const ExprId origin = run_bits == 0 ? algebra.value({ExprKind::kPosition, i64, {}, {coordinate}})
                                        : stage.read(from.origins, position);
    if (merged_bits == row_bits_) {
      stage.write(stages_.result(), position_in_line(stage, rank), stage.apply(Op::kCast, i64, {origin}));
    } else {
      const ExprId place = algebra.scale_add(algebra.quotient(position, lines_.length), lines_.length, rank);
      stage.write(to.keys, place, key);
      stage.write(to.origins, place, stage.apply(Op::kCast, to.origins.dtype, {origin}));
    }
    stages_.add(stage.draft());
  }

  Stages& stages_;
  Lines lines_;
  int row_bits_;
};

}  // namespace

void add_argsort(Stages& stages) { MergeSort(stages).run(); }

}  // namespace sinter
