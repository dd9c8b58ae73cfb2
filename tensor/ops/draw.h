// How one draw of random numbers is recorded.
#pragma once

#include <optional>

#include "sinter/random.h"
#include "sinter/settings.h"
#include "tensor/ops/call.h"
#include "tensor/ops/recorder.h"

namespace sinter {

/// For the ops of a draw. A contraction would let fusion and the backend change its values.
inline constexpr Numerics kSameEverywhere{.strict = true};

/// What the numbers of a draw follow from, as i64 tensors of no axes. Whoever keeps it can record them again.
struct DrawSource {
  Tensor seed;
  Tensor counter;
  /// The number of its first element. It is undefined, and means 0, unless the draw is one member's part of a batch's.
  Tensor first;
};

/// Takes the next counter of the generator, unless there is a key. `r` comes from `call`.
DrawSource start_draw(const Call& call, const Recorder& r, const Shape& shape, std::optional<random::Key> key);

/// Of the `variates` uniform numbers in [0, 1) that each element has, the one numbered `variate`. It is a multiple of
/// 2^-53 in f64, and otherwise of 2^-24 in f32.
Tensor draw_units(const Recorder& r, const DrawSource& source, const Shape& shape, DType dtype, int variate = 0,
                  int variates = 1);

/// What `dropout` multiplies by: 0 with probability `p`, and otherwise `1 / (1 - p)`.
Tensor dropout_factors(const Recorder& r, const DrawSource& source, const Shape& shape, DType dtype, double p);

}  // namespace sinter
