// A convolution's left operand reads the rows and the depth as numbers of up to three digits each: x, y and image, and
// channel, x tap and y tap. Its index is a sum of those digits, and of clamped sums of them where it is padded.
#include <algorithm>
#include <array>
#include <numeric>
#include <set>

#include "fusers/kernels/scheduling/tensor_maps.h"

namespace sinter {
namespace {

constexpr int kPlaces = 3;
// The limits of cuTensorMapEncodeIm2col, and of the copy's own offsets, for images of two axes.
constexpr std::int64_t kLongestStep = 8;
constexpr std::int64_t kFarthestCorner = 127;
constexpr std::int64_t kFarthestTap = 255;

/// `coordinate / low % (high / low)`.
struct Digit {
  Dim dim;
  std::int64_t low;
  std::int64_t high;
};

/// A sum of multiples of the digits.
struct Form {
  [[nodiscard]] bool is_parallel_to(const Form& other) const {
    return of_row == other.of_row && of_depth == other.of_depth;
  }

  std::array<std::int64_t, kPlaces> of_row{};
  std::array<std::int64_t, kPlaces> of_depth{};
  std::int64_t offset = 0;
};

/// The operand is not padding where `form` is in [0, bound), or if `inside` is false, where it is not.
struct Guard {
  Form form;
  std::int64_t bound;
  bool inside;
};

/// A term of the index that is `form`, clamped to [0, extent), times `stride`.
struct Clamp {
  Form form;
  std::int64_t extent;
  std::int64_t stride;
};

class WindowReader {
 public:
  explicit WindowReader(const KernelDraft& draft) : draft_(draft), exprs_(draft.kernel.exprs) {}

  std::optional<WindowMap> read(ExprId operand) && {
    std::vector<std::pair<ExprId, bool>> tests;
    while (exprs_[operand].op == Op::kWhere) {
      const auto& choice = exprs_[operand].operands;
      const bool inside = is_zero(choice[2]);
      if (exprs_[choice[0]].kind != ExprKind::kBelow || (!inside && !is_zero(choice[1]))) return std::nullopt;
      tests.emplace_back(choice[0], inside);
      operand = choice[inside ? 1 : 2];
    }
    const Expr& load = exprs_[operand];
    if (load.kind != ExprKind::kLoad || !is_half(load.dtype) || draft_.extent(Dim::kBatch) > 1) return std::nullopt;
    if (!find_places(load.operands[0]) || !add(index_, load.operands[0], 1, true)) return std::nullopt;
    for (const auto& [test, inside] : tests) {
      guards_.push_back({{}, exprs_[test].sizes[0].value, inside});
      if (!add(guards_.back().form, exprs_[test].operands[0], 1, false)) return std::nullopt;
    }
    found_.map = {.kind = TensorMap::Kind::kWindows, .buffer = static_cast<std::uint32_t>(load.immediate)};
    const bool fits = read_axis(0) && read_axis(1) && read_rest();
    return fits && clamps_.empty() && guards_.empty() ? std::optional(found_) : std::nullopt;
  }

 private:
  [[nodiscard]] bool is_zero(ExprId id) const {
    return exprs_[id].kind == ExprKind::kConstant && exprs_[id].immediate == 0;
  }

  // NOLINTBEGIN(misc-no-recursion): as deep as the index.

  [[nodiscard]] std::optional<Digit> as_digit(ExprId id) const {
    const Expr& expr = exprs_[id];
    if (expr.kind == ExprKind::kDimension) {
      const auto dim = static_cast<Dim>(expr.immediate);
      return Digit{dim, 1, draft_.extent(dim)};
    }
    if (expr.kind != ExprKind::kQuotient && expr.kind != ExprKind::kRemainder) return std::nullopt;
    std::optional<Digit> digit = as_digit(expr.operands[0]);
    if (!digit || digit->high / digit->low % expr.sizes[0].value != 0) return std::nullopt;
    (expr.kind == ExprKind::kQuotient ? digit->low : digit->high) = digit->low * expr.sizes[0].value;
    return digit;
  }

  void note_bounds(ExprId id, PerDim<std::set<std::int64_t>>& bounds) const {
    if (const std::optional<Digit> digit = as_digit(id)) {
      bounds[digit->dim].insert({digit->low, digit->high});
      return;
    }
    for (const ExprId operand : exprs_[id].operands) note_bounds(operand, bounds);
  }

  // False if the index is not a sum of digits, and where `may_clamp`, of clamped sums of them.
  bool add(Form& form, ExprId id, std::int64_t factor, bool may_clamp) {
    const Expr& expr = exprs_[id];
    if (const std::optional<Digit> digit = as_digit(id)) {
      const auto& places = places_[digit->dim];
      const auto* first = std::ranges::find(places, digit->low);
      if (first == places.end() || std::ranges::count(places, digit->high) == 0) return false;
      for (const auto* place = first; *place < digit->high; ++place) {
        (digit->dim == Dim::kRow ? form.of_row : form.of_depth)[place - places.begin()] += factor * *place / digit->low;
      }
      return true;
    }
    if (expr.kind == ExprKind::kClamp && may_clamp) {
      clamps_.push_back({{}, expr.sizes[0].value, factor});
      return add(clamps_.back().form, expr.operands[0], 1, false);
    }
    if (expr.kind != ExprKind::kSum) return false;
    form.offset += factor * expr.sizes.back().value;
    for (std::size_t term = 0; term < expr.operands.size(); ++term) {
      if (!add(form, expr.operands[term], factor * expr.sizes[term].value, may_clamp)) return false;
    }
    return true;
  }

  // NOLINTEND(misc-no-recursion)

  bool find_places(ExprId index) {
    PerDim<std::set<std::int64_t>> bounds;
    note_bounds(index, bounds);
    for (const Dim dim : {Dim::kRow, Dim::kReduced}) {
      bounds[dim].insert({1, draft_.extent(dim)});
      if (bounds[dim].size() > kPlaces + 1) return false;
      places_[dim].fill(draft_.extent(dim));
      std::ranges::copy(bounds[dim], places_[dim].begin());
      for (int place = 0; place < kPlaces; ++place) {
        if (places_[dim][place + 1] % places_[dim][place] != 0) return false;
      }
    }
    return true;
  }

  [[nodiscard]] std::int64_t base(Dim dim, int place) const { return places_[dim][place + 1] / places_[dim][place]; }

  // Whether the guards on a clamped form, which it takes, pass it just where the clamp does nothing.
  bool take_guards(const Clamp& clamp, std::int64_t last) {
    std::int64_t low = clamp.form.offset;
    std::int64_t high = last;
    std::erase_if(guards_, [&](const Guard& guard) {
      const std::int64_t zero = clamp.form.offset - guard.form.offset;  // The clamped form where the guard's is 0.
      if (!guard.form.is_parallel_to(clamp.form) || (!guard.inside && guard.form.offset < 0)) return false;
      low = std::max(low, guard.inside ? zero : zero + guard.bound);
      if (guard.inside) high = std::min(high, zero + guard.bound - 1);
      return true;
    });
    return low == std::max<std::int64_t>(clamp.form.offset, 0) && high == std::min(last, clamp.extent - 1);
  }

  // An axis without padding has been multiplied out. It has the next taps if a later axis does not clamp them.
  Clamp take_unpadded(int axis, std::int64_t& taps) {
    const std::int64_t along_windows = std::exchange(index_.of_row[axis], 0);
    const std::int64_t along_taps = next_tap_ < kPlaces ? std::exchange(index_.of_depth[next_tap_], 0) : 0;
    const std::int64_t stride = std::gcd(along_windows, along_taps);
    Clamp whole{{}, 1, stride == 0 ? TensorMap::kAlignment : stride};
    whole.form.of_row[axis] = base(Dim::kRow, axis) == 1 ? 1 : along_windows / whole.stride;
    whole.extent += (base(Dim::kRow, axis) - 1) * whole.form.of_row[axis];
    if (along_taps == 0) return whole;
    whole.form.of_depth[next_tap_] = along_taps / stride;
    taps = base(Dim::kReduced, next_tap_);
    whole.extent += (taps - 1) * along_taps / stride;
    return whole;
  }

  bool read_axis(int axis) {
    const auto padded = std::ranges::find_if(clamps_, [&](const Clamp& clamp) { return clamp.form.of_row[axis] != 0; });
    const bool is_padded = padded != clamps_.end();
    std::int64_t taps = 1;
    const Clamp clamp = is_padded ? *padded : take_unpadded(axis, taps);
    if (is_padded) clamps_.erase(padded);

    Form own{.offset = clamp.form.offset};
    const std::int64_t step = own.of_row[axis] = clamp.form.of_row[axis];
    std::int64_t dilation = 0;
    if (next_tap_ < kPlaces && clamp.form.of_depth[next_tap_] != 0) {
      dilation = own.of_depth[next_tap_] = clamp.form.of_depth[next_tap_];
      taps = base(Dim::kReduced, next_tap_++);
    }
    const std::int64_t count = base(Dim::kRow, axis);
    const std::int64_t last_start = own.offset + ((count - 1) * step);
    const std::int64_t reach = (taps - 1) * dilation;
    const std::int64_t upper = last_start + 1 - clamp.extent;
    if (!own.is_parallel_to(clamp.form) || step < 1 || step > kLongestStep || reach < 0 || reach > kFarthestTap ||
        std::max(std::abs(own.offset), std::abs(upper)) > kFarthestCorner ||
        (is_padded && !take_guards(clamp, last_start + reach))) {
      return false;
    }
    found_.axes.push_back({{count}, {step}, {-own.offset}, {taps}, {dilation}});
    found_.map.steps[axis] = step;
    found_.map.lower[axis] = static_cast<std::int32_t>(own.offset);
    found_.map.upper[axis] = static_cast<std::int32_t>(upper);
    return set_axis(1 + axis, clamp.extent, clamp.stride);
  }

  bool set_axis(int axis, std::int64_t extent, std::int64_t stride) {
    found_.map.extents[axis] = extent;
    found_.map.strides[axis - 1] = stride;
    return extent <= kMostMapExtent && stride > 0 && stride % TensorMap::kAlignment == 0;
  }

  // The images and the channels. A stage's depth must lie within one tap.
  bool read_rest() {
    const std::int64_t images = base(Dim::kRow, 2);
    const std::int64_t channels = base(Dim::kReduced, 0);
    const std::int64_t depth = draft_.extent(Dim::kReduced);
    const Form rest{{0, 0, index_.of_row[2]}, {1}};
    found_.map.offset = index_.offset;
    found_.map.extents[0] = channels;
    return index_.is_parallel_to(rest) && places_[Dim::kReduced][next_tap_] == depth &&
           (channels == depth || channels % TensorMap::kLineElements == 0) && index_.offset >= 0 &&
           index_.offset % TensorMap::kAlignment == 0 && std::max(depth, draft_.extent(Dim::kRow)) <= kMostMapExtent &&
           set_axis(3, images, images == 1 ? TensorMap::kAlignment : index_.of_row[2]);
  }

  const KernelDraft& draft_;
  const std::vector<Expr>& exprs_;
  PerDim<std::array<std::int64_t, kPlaces + 1>> places_;  // What each digit counts, and then the extent.
  // What of these the map has not yet accounted for.
  Form index_;
  std::vector<Clamp> clamps_;
  std::vector<Guard> guards_;
  int next_tap_ = 1;
  WindowMap found_;
};

}  // namespace

std::optional<WindowMap> map_windows(const KernelDraft& draft, ExprId operand) {
  return WindowReader(draft).read(operand);
}

}  // namespace sinter
