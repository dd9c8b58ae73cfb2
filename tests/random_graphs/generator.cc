#include "tests/random_graphs/generator.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <utility>

#include "tests/random_graphs/forms.h"

namespace sinter::test {
namespace {

// Extents that are often equal, and on both sides of the widths of vectors, subgroups and tiles.
constexpr std::int64_t kUsualExtents[] = {1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 8, 16, 17};
constexpr std::int64_t kRareExtents[] = {0, 15, 31, 32, 33, 40, 63, 64, 70, 96, 127, 128, 129, 257, 520, 1025, 4099};
constexpr DType kUsualDTypes[] = {f32, f32, f32, f16, bf16};
constexpr double kNumbers[] = {0, -0.0, 1, -1, 2, 0.5, 0.1, -3.75, 1e-3, 1e30, HUGE_VAL, -HUGE_VAL, NAN};
// The share of programs in each mode, as so many entries.
constexpr Mode kModeShares[] = {Mode::kFused,  Mode::kFused,  Mode::kFused,      Mode::kFused,    Mode::kFused,
                                Mode::kFused,  Mode::kInTurn, Mode::kOpByOp,     Mode::kCompiled, Mode::kVmap,
                                Mode::kVmap,   Mode::kVjp,    Mode::kVjp,        Mode::kJvp,      Mode::kHvp,
                                Mode::kTaylor, Mode::kFused,  Mode::kCheckpoint, Mode::kJacobian, Mode::kHessian};
constexpr int kMostSteps = 9;
// A derivative has several times the ops of its function.
constexpr int kMostDifferentiatedSteps = 4;
// Few enough to keep the interpreter quick.
constexpr std::int64_t kMostElements = 20000;
constexpr std::int64_t kMostSparseElements = 140;
constexpr std::int64_t kMostProducts = 1 << 19;
// Most forms refuse most operands. This many tries nearly always find one that does not.
constexpr int kMostTries = 12;

/// Thrown where a try would make too much work, or has no index to choose from.
struct Unfit {};

// Every choice is made in a statement of its own, since compilers differ in the order of a call's arguments.
class Generator {
 public:
  explicit Generator(std::uint64_t seed) : engine_(seed), dtypes_(supported_dtypes()) {
    usual_dtype_ = below(3) == 0 ? pick(dtypes_) : pick(kUsualDTypes);
    has_special_values_ = below(3) == 0;
    program_.mode = pick(kModeShares);
    program_.strict = below(program_.mode == Mode::kOpByOp ? 2 : 12) == 0;
  }

  RandomProgram run() {
    Shape shape;
    for (std::int64_t rank = below(12) == 0 ? below(7) : 1 + below(4); rank > 0; --rank) {
      shape.insert(shape.begin(), extent());
      if (element_count(shape) > most_elements()) shape[0] = 1;
    }
    fresh(shape, usual_dtype_);
    const int most = program_.mode >= Mode::kVjp ? kMostDifferentiatedSteps : kMostSteps;
    for (std::int64_t steps = most - below(most); steps > 0; --steps) {
      const std::span<const Form> family = pick(form_families());
      const int last = static_cast<int>(values_.size()) - 1;
      const int a = below(4) == 0 ? earlier() : last;
      int tries = 1;
      while (!try_step(family[below(std::ssize(family))], a) && tries < kMostTries) ++tries;
    }
    for (int value = 0; value < std::ssize(values_); ++value) {
      const bool is_wanted = program_.steps[value].operands[0] != kNoValue && (below(4) == 0 || is_unused(value));
      if (is_wanted || value + 1 == std::ssize(values_)) program_.outputs.push_back(value);
    }
    return program_.pruned();
  }

 private:
  std::int64_t below(std::int64_t limit) { return limit > 0 ? static_cast<std::int64_t>(engine_() % limit) : 0; }
  int axis_of(const Shape& shape) { return static_cast<int>(below(std::ssize(shape))); }
  int earlier() { return static_cast<int>(below(std::ssize(values_))); }
  std::int64_t extent() { return below(4) == 0 ? pick(kRareExtents) : pick(kUsualExtents); }
  template <typename Range>
  std::ranges::range_value_t<Range> pick(const Range& range) {
    return range[below(std::ssize(range))];
  }

  [[nodiscard]] std::int64_t most_elements() const {
    return program_.mode >= Mode::kJacobian ? kMostSparseElements : kMostElements;
  }

  [[nodiscard]] bool is_unused(int value) const {
    return std::ranges::none_of(program_.steps,
                                [&](const ProgramStep& step) { return std::ranges::count(step.operands, value) > 0; });
  }

  Choices choices_for(const Shape& shape) {
    Choices with{.shape = shape};
    with.axis = below(3) == 0 ? std::max(0, static_cast<int>(shape.size()) - 1) : axis_of(shape);
    with.other = axis_of(shape);
    with.i = shape.empty() ? 0 : below(shape[with.axis]);
    with.j = 1 + below(3);
    with.k = extent();
    with.axes = {with.axis};
    if (with.other != with.axis && below(2) == 0) with.axes.push_back(with.other);
    with.dtype = pick(dtypes_);
    with.flag = below(2) == 0;
    with.number = has_special_values_ ? pick(kNumbers) : static_cast<double>(below(41) - 20) / 8;
    with.seed = below(1000);
    return with;
  }

  int add(ProgramStep step) {
    Tensor value = step.record(values_);
    if (value.size() > most_elements()) throw Unfit();
    values_.push_back(std::move(value));
    program_.steps.push_back(std::move(step));
    return static_cast<int>(values_.size()) - 1;
  }

  int ranged(const Shape& shape, DType dtype, std::int64_t low, std::int64_t high) {
    if (element_count(shape) > most_elements()) throw Unfit();
    Choices with = choices_for(shape);
    std::tie(with.dtype, with.i, with.j) = std::tuple(dtype, low, high);
    return add({.form = &kRangedInput, .choices = with});
  }

  int indices(const Shape& shape, std::int64_t count, bool may_be_negative) {
    if (count == 0) throw Unfit();
    const DType dtype = below(2) == 0 ? i32 : i64;
    return ranged(shape, dtype, may_be_negative ? -count : 0, count);
  }

  int fresh(const Shape& shape, DType dtype) {
    if (element_count(shape) > most_elements()) throw Unfit();
    Choices with = choices_for(shape);
    with.dtype = dtype;
    if (!values_.empty() && below(10) == 0)
      return add({.form = &source_forms()[below(std::ssize(source_forms()))], .choices = with});
    if (is_integer(dtype) && below(2) == 0) return ranged(shape, dtype, is_unsigned(dtype) ? 0 : -9, 10);
    if (!has_special_values_ || below(2) == 0) return add({.form = &kRandomInput, .choices = with});
    with.j = pick(std::vector<std::int64_t>{1, 8, 1 + (element_count(shape) / 2)});
    return add({.form = &kSpecialInput, .choices = with});
  }

  // An earlier value of this shape, or else a new one. It mostly has the dtype of `a`.
  int like(const Tensor& a, const Shape& shape) {
    const int old = earlier();
    if (values_[old].shape() == shape) return old;
    return fresh(shape, below(8) == 0 ? pick(dtypes_) : a.dtype());
  }

  int partner(const Tensor& a) {
    const auto fits = [](std::int64_t x, std::int64_t y) { return x == y || x == 1 || y == 1; };
    const int old = earlier();
    const Shape& other = values_[old].shape();
    const int shared = std::min(a.ndim(), values_[old].ndim());
    if (std::equal(a.shape().end() - shared, a.shape().end(), other.end() - shared, fits)) return old;
    Shape shape(a.shape().begin() + (below(4) == 0 ? axis_of(a.shape()) : 0), a.shape().end());
    for (std::int64_t& each : shape) each = below(3) == 0 ? 1 : each;
    return like(a, shape);
  }

  void choose_view(Needs needs, Choices& with) {
    Shape& shape = with.shape;
    if (needs == Needs::kShuffled) {
      std::swap(shape[with.axis], shape[with.other]);
      if (shape[with.axis] % with.j == 0 && with.flag) {
        shape[with.axis] /= with.j;
        shape.insert(shape.begin() + with.other, with.j);
      }
    } else if (needs == Needs::kStretched) {
      std::ranges::replace(shape, 1, with.k);
      if (with.flag) shape.insert(shape.begin(), with.j);
    } else if (needs == Needs::kPermutation) {
      with.axes.resize(shape.size());
      std::iota(with.axes.begin(), with.axes.end(), 0);
      for (int n = 1; n < std::ssize(shape); ++n) std::swap(with.axes[n], with.axes[below(n + 1)]);
    } else {
      with.j = 1 + below(element_count(shape));
      with.i = element_count(shape) / with.j;
      with.k = 1 + below(with.j);
    }
  }

  void choose_filters(const Tensor& a, ProgramStep& step) {
    Choices& with = step.choices;
    const int spatial = step.form->text.find("2d") != std::string_view::npos ? 2 : 1;
    if (a.ndim() <= spatial) return;
    const std::int64_t channels = a.shape()[a.ndim() - 1 - spatial];
    with.i = below(3) == 0 && channels > 0 ? channels : std::gcd(channels, with.j);
    const std::int64_t each = pick(kUsualExtents);
    Shape shape{each * with.i, channels / with.i};
    if (step.form->needs == Needs::kBackFilters) shape = {channels, each};
    for (int n = 0; n < spatial; ++n) shape.push_back(1 + below(3));
    if (a.size() * each * 9 > kMostProducts) throw Unfit();
    step.operands[1] = like(a, shape);
    step.operands[2] = like(a, {each * with.i});
  }

  void choose_operands(const Tensor& a, ProgramStep& step) {
    using enum Needs;
    Choices& with = step.choices;
    const Needs needs = step.form->needs;
    int& b = step.operands[1];
    int& c = step.operands[2];
    const auto both = [&](const Shape& shape) {
      b = like(a, shape);
      c = like(a, shape);
    };
    if (needs == kPartners) {
      b = partner(a);
      c = partner(a);
    }
    if (needs <= kPartners || a.ndim() == 0) return;
    const std::int64_t last = a.shape().back();
    const int second = std::min(1, a.ndim() - 1);
    Shape shape = a.shape();
    if (needs >= kMatrices && a.size() * with.k > kMostProducts) throw Unfit();
    switch (needs) {
      case kTwins:
        both(shape);
        return;
      case kIndexList:
      case kIndices:
        shape[with.axis] = with.k;
        b = indices(needs == kIndices ? shape : Shape{with.k}, a.shape()[with.axis], true);
        c = like(a, shape);
        return;
      case kWholeBlocks:
        with.i = block_elements(QuantFormat::kQ8_0) - (last % block_elements(QuantFormat::kQ8_0));
        return;
      case kRows:
      case kHalfRows:
        both({needs == kRows ? last : last / 2});
        return;
      case kChannels:
        both({shape[second]});
        return;
      case kMatrices:
        both({last, with.k});
        return;
      case kWeights:
        b = like(a, {with.k, last});
        c = like(a, {with.k});
        return;
      case kBlocks:
        with.j = below(std::ssize(kAllQuantFormats));
        with.i = block_elements(kAllQuantFormats[with.j]) - (last % block_elements(kAllQuantFormats[with.j]));
        with.shape = {with.k, last + with.i};
        if ((a.size() / std::max<std::int64_t>(last, 1) + 1) * element_count(with.shape) > kMostProducts) throw Unfit();
        return;
      case kClasses:
        shape.erase(shape.begin() + second);
        b = indices(shape, a.shape()[second], false);
        return;
      case kFilters:
      case kBackFilters:
        choose_filters(a, step);
        return;
      case kKeys:
        shape[std::max(0, a.ndim() - 2)] = with.k;
        both(shape);
        return;
      default:
        choose_view(needs, with);
        return;
    }
  }

  bool try_step(const Form& form, int a) {
    const std::size_t before = values_.size();
    try {
      ProgramStep step{&form, {a, kNoValue, kNoValue}, choices_for(values_[a].shape())};
      choose_operands(Tensor(values_[a]), step);
      for (int n = 1; n < std::ssize(step.operands); ++n) {
        if (!form.reads_operand(n)) step.operands[n] = kNoValue;
      }
      add(std::move(step));
      return true;
    } catch (const Error& error) {
      using enum ErrorCode;
      if (error.code() != kInvalidArgument && error.code() != kShapeMismatch && error.code() != kDTypeMismatch) throw;
    } catch (const Unfit&) {  // NOLINT(bugprone-empty-catch): it is undone like the above.
    }
    truncate(before);
    return false;
  }

  void truncate(std::size_t steps) {
    values_.resize(steps);
    program_.steps.resize(steps);
  }

  std::mt19937_64 engine_;
  std::vector<DType> dtypes_;
  DType usual_dtype_;
  bool has_special_values_;
  RandomProgram program_;
  List values_;
};

}  // namespace

RandomProgram random_program(std::uint64_t seed) { return Generator(seed).run(); }

}  // namespace sinter::test
