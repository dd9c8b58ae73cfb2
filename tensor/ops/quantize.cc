// Making blocks on the device, by the arithmetic of GGML's reference quantizers.
#include <cmath>

#include "absl/strings/str_format.h"
#include "sinter/compile.h"
#include "sinter/eval.h"
#include "sinter/quantized.h"
#include "sinter/settings.h"
#include "tensor/ops/formula.h"
#include "tensor/ops/quantized_parts.h"

namespace sinter {
namespace {

// The axis of a block's elements in (panels, rows of a panel, blocks, elements).
constexpr int kInBlock = 3;

/// Each element as an i32 from 0 up, and each block's scale as an f32.
struct Coded {
  Tensor codes;
  Tensor scales;
};

Formula over(const Formula& x, const Formula& scale) { return x * select(same(scale, 0), 0, 1 / scale); }

// The greatest magnitude becomes 127, and ties round away from zero.
Coded code_q8_0(const Recorder& r, const Formula& x) {
  const Formula scale = Formula(r, r.reduce(Op::kMax, x.apply(Op::kAbs), {kInBlock}, true)) / 127;
  const Formula scaled = over(x, scale);
  const Formula nudge(r, r.conform(literal(std::nextafter(0.5F, 0.0F)), f32, {}));
  return {Formula(r, r.cast(scaled + Formula::apply(Op::kCopysign, nudge, scaled), i32)) + 128, scale};
}

// The first element of the greatest magnitude becomes -8, whatever its sign.
Coded code_q4_0(const Recorder& r, const Formula& x) {
  const Formula first(r, r.reduce(Op::kArgMax, x.apply(Op::kAbs), {kInBlock}, true));
  const Formula extreme = select(same(Formula(r, r.iota({kSmallestBlock})), first), x, 0);
  const Formula scale = Formula(r, r.reduce(Op::kSum, extreme, {kInBlock}, true)) / -8;
  return {r.cast(over(x, scale) + 8.5, i32), scale};
}

// The codes in their words, as `BlockFormat::code_bits` describes.
Tensor pack(const Recorder& r, const Panels& panels, Tensor codes) {
  const BlockFormat& format = panels.format;
  const int bits = format.code_bits();
  const Formula clamped =
      Formula::apply(Op::kMinimum, Formula::apply(Op::kMaximum, Formula(r, std::move(codes)), 0), (1 << bits) - 1);
  const Shape by_bytes = {panels.count, panels.height, panels.blocks, 8 / bits, format.words, 4};
  const Formula fields(r, r.cast(r.permute(r.reshape(r.cast(clamped, u8), by_bytes), {0, 2, 4, 1, 3, 5}), u32));
  const Formula first_bits = (Formula(r, r.iota({8 / bits, 1})) * bits) + (Formula(r, r.iota({4})) * 8);
  const Formula placed = Formula::apply(Op::kShiftLeft, fields, Formula(r, r.cast(first_bits, u32)));
  return Formula::apply(Op::kXor, Formula(r, r.reduce(Op::kSum, placed, {4, 5}, false)), format.code_flip());
}

std::pair<Tensor, Tensor> record_planes(const Recorder& r, const Panels& panels, Tensor x) {
  const NumericsScope as_ggml_rounds({.strict = true});
  const std::int64_t missing = (panels.count * panels.height) - panels.rows;
  Tensor rows = r.reshape(r.cast(std::move(x), f32), {panels.rows, panels.length});
  if (missing > 0) rows = r.concat({std::move(rows), r.conform(literal(0), f32, {missing, panels.length})}, 0);
  const Formula blocks(r, r.reshape(std::move(rows), {panels.count, panels.height, panels.blocks, kSmallestBlock}));
  Coded coded = (panels.format.format == QuantFormat::kQ8_0 ? code_q8_0 : code_q4_0)(r, blocks);
  return {pack(r, panels, std::move(coded.codes)), r.permute(r.cast(std::move(coded.scales), f16), {0, 2, 3, 1})};
}

}  // namespace

QuantizedTensor quantize(Tensor x, QuantFormat format, Location location) {
  const Call call("quantize", location, {&x});
  call.check_dtype(x.dtype(), DTypeSet::kFloating);
  Shape shape = x.shape();
  const Panels panels(call, shape, format);
  if (format != QuantFormat::kQ8_0 && format != QuantFormat::kQ4_0) {
    call.fail(ErrorCode::kUnsupported,
              absl::StrFormat("%s can be loaded but not made; choose Q8_0 or Q4_0", std::string(name(format))));
  }
  const Recorder r = call.composition();
  auto [words, halves] = record_planes(r, panels, std::move(x));
  // While they were pending, they would keep `x` alive.
  if (!detail::is_tracing()) eval({words, halves});
  return QuantizedParts::join(format, std::move(shape), std::move(words), std::move(halves));
}

}  // namespace sinter
