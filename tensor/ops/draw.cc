#include "tensor/ops/draw.h"

#include <cmath>
#include <limits>

#include "tensor/batch_member.h"
#include "tensor/generator.h"
#include "tensor/ops/promotion.h"
#include "tensor/tracing.h"

namespace sinter {

DrawSource start_draw(const Call& call, const Recorder& r, const Shape& shape, std::optional<random::Key> key) {
  if (key) return {r.scalar_word(key->bits, {}), r.scalar_word(0, {})};
  const Tensor* member = BatchMember::index();
  if (member != nullptr && member->device() != r.device()) {
    call.fail(ErrorCode::kDeviceMismatch,
              "under vmap, a draw without a key must be on the device of the batch, " + to_string(member->device()));
  }
  // The counter of a traced draw is relative to the generator's state at each call.
  Tracing* tracing = Tracing::current();
  const random::State state = tracing != nullptr ? random::State{.counter = tracing->count_draw()} : generator.take(1);
  DrawSource source{r.scalar_word(state.seed, {}), r.scalar_word(state.counter, {})};
  if (tracing != nullptr) tracing->stand_in_for_generator(source.seed, source.counter);
  if (member != nullptr) source.first = r.apply(Op::kMultiply, *member, argument(element_count(shape)));
  return source;
}

Tensor draw_units(const Recorder& r, const DrawSource& source, const Shape& shape, DType dtype, int variate,
                  int variates) {
  const NumericsScope strict(kSameEverywhere);
  const DType wide = working_type(dtype);
  const int digits = wide == f64 ? std::numeric_limits<double>::digits : std::numeric_limits<float>::digits;
  const int words = wide == f64 ? 2 : 1;
  const auto word = [&](int index) {
    Tensor position = r.iota(shape);
    if (source.first.defined()) position = r.apply(Op::kAdd, std::move(position), source.first);
    if (variates * words != 1) position = r.apply(Op::kMultiply, std::move(position), literal(variates * words));
    if (index != 0) position = r.apply(Op::kAdd, std::move(position), literal(index));
    return r.random_bits(std::move(position), r.broadcast(source.seed, shape), r.broadcast(source.counter, shape));
  };
  Tensor integer = r.cast(r.apply(Op::kShiftRight, word(variate * words), literal((32 * words) - digits)), wide);
  if (words == 2) {
    integer = r.apply(Op::kMultiply, std::move(integer), literal(0x1p32));
    integer = r.apply(Op::kAdd, std::move(integer), r.cast(word((variate * words) + 1), wide));
  }
  return r.apply(Op::kMultiply, std::move(integer), literal(std::ldexp(1.0, -digits)));
}

Tensor dropout_factors(const Recorder& r, const DrawSource& source, const Shape& shape, DType dtype, double p) {
  Tensor is_dropped = r.apply(Op::kLess, draw_units(r, source, shape, f32), argument(p));
  return r.select(std::move(is_dropped), literal(0), r.conform(argument(p < 1 ? 1 / (1 - p) : 0), dtype, shape));
}

}  // namespace sinter
