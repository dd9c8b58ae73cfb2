// The ops that draw random values: those of `random`, and `dropout`.
#include "sinter/random.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "absl/strings/str_format.h"
#include "ir/interpreter/element.h"
#include "ir/interpreter/philox.h"
#include "sinter/nn.h"
#include "sinter/settings.h"
#include "tensor/generator.h"
#include "tensor/ops/draw.h"
#include "tensor/ops/promotion.h"
#include "tensor/tracing.h"

namespace sinter::random {
namespace {

// No draw reaches this counter, so the keys that `split` makes are unrelated to the values that their parent gives.
constexpr std::uint64_t kSplitCounter = std::numeric_limits<std::uint64_t>::max();

// A trace would see the generator once, and not at each call.
void refuse_while_tracing() {
  if (const Tracing* tracing = Tracing::current()) {
    tracing->fail(ErrorCode::kInvalidArgument,
                  "the function seeds the random generator or reads its state; do that outside it, or draw from a key");
  }
}

Tensor scale_and_shift(const Recorder& r, Tensor x, long double scale, long double shift) {
  return r.apply(Op::kAdd, r.apply(Op::kMultiply, std::move(x), argument(scale)), argument(shift));
}

long double round_to(long double value, DType dtype) { return decode_element(encode_element(value, dtype), dtype); }

// The greatest value of a floating dtype that is less than `value`, which is one of its finite values.
long double just_below(long double value, DType dtype) {
  if (value == 0) return -decode_element(1, dtype);
  const std::uint64_t bits = encode_element(value, dtype);
  return decode_element(value > 0 ? bits - 1 : bits + 1, dtype);
}

}  // namespace

std::vector<Key> split(Key parent, int count, Location location) {
  if (count < 0) {
    Call("random::split", location).fail(ErrorCode::kInvalidArgument, absl::StrFormat("cannot make %d keys", count));
  }
  std::vector<Key> keys(count);
  for (std::size_t i = 0; i < keys.size(); ++i) {
    const auto words = philox(parent.bits, i, kSplitCounter);
    keys[i].bits = std::uint64_t{words[1]} << 32 | words[0];
  }
  return keys;
}

void seed(std::uint64_t value) { set_state({.seed = value}); }

std::uint64_t initial_seed() { return state().seed; }

State state() {
  refuse_while_tracing();
  return generator.take(0);
}

void set_state(State saved) {
  refuse_while_tracing();
  generator.set(saved);
}

Tensor uniform(Shape shape, DType dtype, double low, double high, std::optional<Key> key, std::optional<Device> device,
               Location location) {
  const Call call("random::uniform", location);
  call.check_shape(shape);
  call.check_dtype(dtype, DTypeSet::kFloating);
  const long double first = round_to(low, dtype);
  const long double end = round_to(high, dtype);
  if (low > high || !std::isfinite(round_to(end - first, working_type(dtype)))) {
    call.fail(ErrorCode::kInvalidArgument,
              absl::StrFormat("[%g, %g) is not a finite range of %s, or its width overflows", low, high,
                              std::string(name(dtype))));
  }
  const Recorder r = call.composition(device);
  const NumericsScope strict(kSameEverywhere);
  Tensor units = draw_units(r, start_draw(call, r, shape, key), shape, dtype);
  Tensor values = r.cast(scale_and_shift(r, std::move(units), end - first, first), dtype);
  // Rounding can reach the end of the range, which is not part of it.
  return r.apply(Op::kMinimum, std::move(values), argument(std::max(first, just_below(end, dtype))));
}

Tensor uniform(Shape shape, DType dtype, Device device, Location location) {
  return uniform(std::move(shape), dtype, 0, 1, {}, device, location);
}

Tensor normal(Shape shape, DType dtype, double mean, double deviation, std::optional<Key> key,
              std::optional<Device> device, Location location) {
  const Call call("random::normal", location);
  call.check_shape(shape);
  call.check_dtype(dtype, DTypeSet::kFloating);
  if (!std::isfinite(mean) || !std::isfinite(deviation) || deviation < 0) {
    call.fail(ErrorCode::kInvalidArgument,
              absl::StrFormat("the mean (%g) and the deviation (%g) must be finite, and the deviation not negative",
                              mean, deviation));
  }
  const Recorder r = call.composition(device);
  const NumericsScope strict(kSameEverywhere);
  const DrawSource source = start_draw(call, r, shape, key);
  const auto units = [&](int variate) { return draw_units(r, source, shape, dtype, variate, 2); };
  // The Box-Muller transform. The logarithm is of a number in (0, 1].
  Tensor logarithm = r.apply(Op::kLog, r.apply(Op::kSubtract, literal(1), units(0)));
  Tensor radius = r.apply(Op::kSqrt, r.apply(Op::kMultiply, std::move(logarithm), literal(-2)));
  Tensor cosine = r.apply(Op::kCos, r.apply(Op::kMultiply, units(1), literal(2 * std::numbers::pi)));
  Tensor standard = r.apply(Op::kMultiply, std::move(radius), std::move(cosine));
  return r.cast(scale_and_shift(r, std::move(standard), deviation, mean), dtype);
}

Tensor normal(Shape shape, DType dtype, Device device, Location location) {
  return normal(std::move(shape), dtype, 0, 1, {}, device, location);
}

}  // namespace sinter::random

namespace sinter {

Tensor dropout(Tensor x, double p, Flag training, std::optional<random::Key> key, Location location) {
  const Call call("dropout", location, {&x});
  const DType dtype = x.dtype();
  call.check_dtype(dtype, DTypeSet::kFloating);
  if (std::isnan(p) || p < 0 || p > 1) {
    call.fail(ErrorCode::kInvalidArgument, absl::StrFormat("the probability (%g) must be from 0 to 1", p));
  }
  if (!training || p == 0) return x;

  const Recorder r = call.composition();
  Tensor factor = dropout_factors(r, start_draw(call, r, x.shape(), key), x.shape(), working_type(dtype), p);
  return r.cast(r.apply(Op::kMultiply, r.cast(std::move(x), working_type(dtype)), std::move(factor)), dtype);
}

Tensor dropout(Tensor x, double p, random::Key key, Location location) {
  return dropout(std::move(x), p, true, key, location);
}

}  // namespace sinter
