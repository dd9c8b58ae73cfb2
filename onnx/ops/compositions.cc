#include "onnx/ops/compositions.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace sinter::onnx {
namespace {

// How many ops deep a product is taken apart.
constexpr int kMostFactorDepth = 3;
// Beyond this, or its inverse, a scale may be there to keep the scores in range.
constexpr long double kMostMovedScale = 1024;

// The element of a known operand that has only one, and that adds no axis to the result.
std::optional<long double> number_of(const Call& call, std::size_t side) {
  const bool adds_axes = call.value(side).shape.size() > call.value(1 - side).shape.size();
  return adds_axes ? std::nullopt : call.value(side).known_number();
}

/// A product of a number and of values.
struct Factors {
  /// Takes apart whatever `Mul`, `Div` by a number and cube made `value`, unless it is `atom`.
  void include(const Call& at, const Value& value, const Value* atom, int depth = kMostFactorDepth) {
    const auto made_by = [&](std::string_view op) {
      return depth > 0 && &value != atom ? at.maker_of(value, op) : std::nullopt;
    };
    if (const std::optional<Call> product = made_by("Mul")) {
      include_operands(*product, atom, depth - 1);
    } else if (const std::optional<Call> quotient = made_by("Div"); quotient && number_of(*quotient, 1)) {
      number /= *number_of(*quotient, 1);
      include(at, quotient->value(0), atom, depth - 1);
    } else if (const std::optional<Call> power = made_by("Pow"); power && number_of(*power, 1) == 3) {
      values.insert(values.end(), 3, &power->value(0));
    } else {
      values.push_back(&value);
    }
  }

  void include_operands(const Call& product, const Value* atom, int depth = kMostFactorDepth) {
    for (const std::size_t side : {0, 1}) {
      if (const std::optional<long double> factor = number_of(product, side)) {
        number *= *factor;
      } else {
        include(product, product.value(side), atom, depth);
      }
    }
  }

  /// As far as the constants' dtype can say.
  [[nodiscard]] bool has_number(double wanted, DType dtype) const {
    return std::abs((number / wanted) - 1) < (dtype == bf16 ? 0x1p-8 : (dtype == f16 ? 0x1p-10 : 0x1p-18));
  }
  [[nodiscard]] bool is(double wanted, const Value& x, std::size_t times) const {
    return has_number(wanted, x.dtype) && values == std::vector(times, &x);
  }

  long double number = 1;
  std::vector<const Value*> values;
};

Factors factors_of(const Call& at, const Value& value, const Value* atom) {
  Factors factors;
  factors.include(at, value, atom);
  return factors;
}

// `value` without the numbers that it was last multiplied or divided by, which go into `scale`.
const Value& unscaled(const Call& at, const Value& value, long double& scale) {
  const Value* rest = &value;
  for (int depth = 0; depth < kMostFactorDepth; ++depth) {
    Factors factors;
    factors.include(at, *rest, nullptr, 1);
    if (factors.values.size() != 1) break;
    scale *= factors.number;
    rest = factors.values[0];
  }
  return *rest;
}

// The `f(...)` of `1 + f(...)`.
std::optional<Call> added_to_one(const Call& at, const Value& value, std::string_view op) {
  const std::optional<Call> sum = at.maker_of(value, "Add");
  for (std::size_t side = 0; sum && side < 2; ++side) {
    if (number_of(*sum, side) == 1) return at.maker_of(sum->value(1 - side), op);
  }
  return std::nullopt;
}

// The x for which `gate` is `1 + erf(x / sqrt(2))`.
const Value* behind_erf(const Call& at, const Value& gate) {
  const std::optional<Call> erf = added_to_one(at, gate, "Erf");
  if (!erf) return nullptr;
  Factors inner;
  inner.include(at, erf->value(0), nullptr, 1);
  return inner.values.size() == 1 && inner.has_number(1 / std::numbers::sqrt2, gate.dtype) ? inner.values[0] : nullptr;
}

// The x for which `gate` is `1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x^3))`.
const Value* behind_tanh(const Call& at, const Value& gate) {
  const std::optional<Call> tanh = added_to_one(at, gate, "Tanh");
  if (!tanh) return nullptr;
  const Factors inner = factors_of(at, tanh->value(0), nullptr);
  if (inner.values.size() != 1 || !inner.has_number(std::sqrt(2 / std::numbers::pi), gate.dtype)) return nullptr;
  const std::optional<Call> sum = at.maker_of(*inner.values[0], "Add");
  for (std::size_t side = 0; sum && side < 2; ++side) {
    const Value& x = sum->value(side);
    if (factors_of(at, sum->value(1 - side), &x).is(0.044715, x, 3)) return &x;
  }
  return nullptr;
}

const Value* past_casts(const Call& at, const Value* value) {
  const std::optional<Call> cast = at.maker_of(*value, "Cast");
  // Leaving out a cast between halves and f32 only spares a rounding.
  const auto is_narrow = [](const Value& x) { return is_half(x.dtype) || x.dtype == f32; };
  return cast && is_narrow(*value) && is_narrow(cast->value(0)) ? &cast->value(0) : value;
}

// The operand of `where(isnan(p), 0, p)`, by which PyTorch's exporter gives zeros for a query that sees no key.
const Value* guarded_by(const Call& at, const Value& value) {
  const std::optional<Call> guard = at.maker_of(value, "Where");
  const std::optional<Call> test = guard ? at.maker_of(guard->value(0), "IsNaN") : std::nullopt;
  const bool fits = test && guard->value(1).known_number() == 0 && &test->value(0) == &guard->value(2) &&
                    value.shape == guard->value(2).shape;
  return fits ? &guard->value(2) : nullptr;
}

}  // namespace

std::optional<Tensor> recognize_gelu(const Call& product) {
  const DType dtype = product.value(0).dtype;
  if (!is_floating(dtype) || dtype == f64) return std::nullopt;
  Factors parts;
  parts.include_operands(product, nullptr);
  for (const Value* gate : parts.values) {
    const Value* exact = behind_erf(product, *gate);
    const Value* x = exact != nullptr ? exact : behind_tanh(product, *gate);
    if (x == nullptr) continue;
    Factors whole;
    whole.include_operands(product, x);
    if (std::erase(whole.values, gate) == 1 && whole.is(0.5, *x, 1)) {
      return gelu(x->on(product.device()), exact != nullptr ? GeluForm::kExact : GeluForm::kTanh);
    }
  }
  return std::nullopt;
}

std::optional<Tensor> recognize_attention(const Call& product) {
  const Value* guarded = guarded_by(product, *past_casts(product, &product.value(0)));
  const Value& weights = *past_casts(product, past_casts(product, guarded != nullptr ? guarded : &product.value(0)));
  const std::optional<Call> rows = product.maker_of(weights, "Softmax");
  const auto rank = static_cast<int>(weights.shape.size());
  if (!rows || rank < 2 || rows->axis(rank, rows->opset() < 13 ? 1 : -1) != rank - 1) return std::nullopt;

  const Value* logits = past_casts(product, &rows->value(0));
  std::optional<Tensor> mask;
  if (const std::optional<Call> sum = product.maker_of(*logits, "Add")) {
    logits = &sum->value(0);
    mask = (*sum)[1];
  }
  long double scale = 1;
  const std::optional<Call> scores = product.maker_of(unscaled(product, *logits, scale), "MatMul");
  if (!scores || logits->shape != weights.shape) return std::nullopt;
  const Tensor queries = unscaled(product, scores->value(0), scale).on(product.device());
  const Tensor keys = unscaled(product, scores->value(1), scale).on(product.device());
  const Tensor values = product[1];
  const bool is_moderate = std::abs(scale) >= 1 / kMostMovedScale && std::abs(scale) <= kMostMovedScale;
  if (std::min({queries.ndim(), keys.ndim(), values.ndim()}) < 2 || queries.dtype() != values.dtype() ||
      queries.shape().back() == 0 || !is_moderate) {
    return std::nullopt;
  }
  const auto factor = static_cast<double>(scale);
  if (guarded != nullptr) {
    return scaled_dot_product_attention(queries, matrix_transpose(keys), values, {.attn_mask = mask, .scale = factor});
  }
  const DType wide = working_type(values.dtype());
  Tensor sums = matmul(astype(queries, wide), astype(keys, wide)) * factor;
  if (mask) sums = sums + astype(*mask, wide);
  return matmul(astype(softmax(std::move(sums)), values.dtype()), values);
}

}  // namespace sinter::onnx
