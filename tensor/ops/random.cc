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
#include "tensor/batch_member.h"
#include "tensor/generator.h"
#include "tensor/ops/promotion.h"
#include "tensor/tracing.h"

namespace sinter::random {
namespace {

// No draw reaches this counter, so the keys that `split` makes are unrelated to the values that their parent gives.
constexpr std::uint64_t kSplitCounter = std::numeric_limits<std::uint64_t>::max();

// Which words a draw uses. Those of a traced draw are relative to the generator's state at each call.
State next_stream(std::optional<Key> key, Tracing* tracing) {
  if (key) return {key->bits, 0};
  return tracing != nullptr ? State{.counter = tracing->count_draw()} : generator.take(1);
}

// A trace would see the generator once, and not at each call.
void refuse_while_tracing() {
  if (const Tracing* tracing = Tracing::current()) {
    tracing->fail(ErrorCode::kInvalidArgument,
                  "the function seeds the random generator or reads its state; do that outside it, or draw from a key");
  }
}

// The recorder for a draw.
Recorder recorder_for(const Call& call, std::optional<Key> key, std::optional<Device> device = {}) {
  const Recorder r = call.composition(device);
  const Tensor* member = key ? nullptr : BatchMember::index();
  if (member != nullptr && member->device() != r.device()) {
    call.fail(ErrorCode::kDeviceMismatch,
              "under vmap, a draw without a key must be on the device of the batch, " + to_string(member->device()));
  }
  return r;
}

// Records one draw. It does so in strict mode, or a contraction would let fusion and the backend change its values.
class Draw {
 public:
  // Each element is made of `variates` uniform numbers.
  Draw(const Recorder& recorder, Shape shape, DType dtype, std::optional<Key> key, int variates)
      : r_(recorder),
        shape_(std::move(shape)),
        dtype_(working_type(dtype)),
        member_(key ? nullptr : BatchMember::index()),
        tracing_(key ? nullptr : Tracing::current()),
        stream_(next_stream(key, tracing_)),
        variates_(variates) {}

  // Each element's uniform number `variate`, in [0, 1). It is a multiple of 2^-24 in f32, and of 2^-53 in f64.
  [[nodiscard]] Tensor unit(int variate) const {
    const int digits = dtype_ == f64 ? std::numeric_limits<double>::digits : std::numeric_limits<float>::digits;
    const int words = dtype_ == f64 ? 2 : 1;
    const int per_element = variates_ * words;
    const int spare_bits = 32 * words - digits;
    Tensor top = r_.apply(Op::kShiftRight, word(variate * words, per_element), literal(spare_bits));
    Tensor integer = r_.cast(std::move(top), dtype_);
    if (words == 2) {
      integer = r_.apply(Op::kMultiply, std::move(integer), literal(0x1p32));
      integer = r_.apply(Op::kAdd, std::move(integer), r_.cast(word(variate * words + 1, per_element), dtype_));
    }
    return r_.apply(Op::kMultiply, std::move(integer), literal(std::ldexp(1.0, -digits)));
  }

  [[nodiscard]] Tensor scale_and_shift(Tensor x, long double scale, long double shift) const {
    return r_.apply(Op::kAdd, r_.apply(Op::kMultiply, std::move(x), argument(scale)), argument(shift));
  }

 private:
  [[nodiscard]] Tensor word(int index, int per_element) const {
    Tensor position = r_.iota(shape_);
    if (member_ != nullptr) {
      position =
          r_.apply(Op::kAdd, std::move(position), r_.apply(Op::kMultiply, *member_, argument(element_count(shape_))));
    }
    if (per_element != 1) position = r_.apply(Op::kMultiply, std::move(position), literal(per_element));
    if (index != 0) position = r_.apply(Op::kAdd, std::move(position), literal(index));
    Tensor seed = r_.scalar_word(stream_.seed, shape_);
    Tensor counter = r_.scalar_word(stream_.counter, shape_);
    if (tracing_ != nullptr) tracing_->stand_in_for_generator(seed, counter);
    return r_.random_bits(std::move(position), std::move(seed), std::move(counter));
  }

  NumericsScope strict_{{.strict = true}};
  Recorder r_;
  Shape shape_;
  DType dtype_;
  // Null unless the draw is one member's part of a draw for a whole batch.
  const Tensor* member_;
  // Null unless the draw is to be new at each call of a traced function.
  Tracing* tracing_;
  State stream_;
  int variates_;
};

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
              absl::StrFormat("[%g, %g) is not a finite range of %s", low, high, std::string(name(dtype))));
  }
  const Recorder r = recorder_for(call, key, device);
  const Draw draw(r, std::move(shape), dtype, key, 1);
  Tensor values = r.cast(draw.scale_and_shift(draw.unit(0), end - first, first), dtype);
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
  const Recorder r = recorder_for(call, key, device);
  const Draw draw(r, std::move(shape), dtype, key, 2);
  // The Box-Muller transform. The logarithm is of a number in (0, 1].
  Tensor logarithm = r.apply(Op::kLog, r.apply(Op::kSubtract, literal(1), draw.unit(0)));
  Tensor radius = r.apply(Op::kSqrt, r.apply(Op::kMultiply, std::move(logarithm), literal(-2)));
  Tensor cosine = r.apply(Op::kCos, r.apply(Op::kMultiply, draw.unit(1), literal(2 * std::numbers::pi)));
  Tensor standard = r.apply(Op::kMultiply, std::move(radius), std::move(cosine));
  return r.cast(draw.scale_and_shift(std::move(standard), deviation, mean), dtype);
}

Tensor normal(Shape shape, DType dtype, Device device, Location location) {
  return normal(std::move(shape), dtype, 0, 1, {}, device, location);
}

}  // namespace sinter::random

namespace sinter {

Tensor dropout(Tensor x, double p, bool training, std::optional<random::Key> key, Location location) {
  const Call call("dropout", location, {&x});
  const DType dtype = x.dtype();
  call.check_dtype(dtype, DTypeSet::kFloating);
  if (std::isnan(p) || p < 0 || p > 1) {
    call.fail(ErrorCode::kInvalidArgument, absl::StrFormat("the probability (%g) must be from 0 to 1", p));
  }
  if (!training || p == 0) return x;

  const Recorder r = random::recorder_for(call, key);
  Tensor unit = random::Draw(r, x.shape(), f32, key, 1).unit(0);
  Tensor scale = r.conform(argument(p < 1 ? 1 / (1 - p) : 0), working_type(dtype), x.shape());
  Tensor factor = r.select(r.apply(Op::kLess, std::move(unit), argument(p)), literal(0), std::move(scale));
  return r.cast(r.apply(Op::kMultiply, r.cast(std::move(x), working_type(dtype)), std::move(factor)), dtype);
}

Tensor dropout(Tensor x, double p, random::Key key, Location location) {
  return dropout(std::move(x), p, true, key, location);
}

}  // namespace sinter
