#include "tensor/ops/attention_recorder.h"

#include <algorithm>
#include <limits>

#include "tensor/ops/formula.h"
#include "tensor/ops/promotion.h"
#include "tensor/region.h"

namespace sinter {
namespace {

constexpr long double kHidden = -std::numeric_limits<long double>::infinity();
// The backward pass's repetitions start here, far from any that checkpoints give the forward pass.
constexpr std::uint8_t kFirstRepetition = 128;

enum Input : std::uint8_t { kQuery, kKey, kValue, kMask, kSeed, kCounter, kFirstDrawn };

Op exponential_for(DType dtype) { return is_half(dtype) ? Op::kRoughExp : Op::kExp; }

// The matrices of `x` in `dtype`, one for each of the batch.
Tensor for_each_head(const Recorder& r, Tensor x, DType dtype, const Shape& batch) {
  const Shape wanted = matrices(batch, rows_of(x), x.shape().back());
  x = r.cast(std::move(x), dtype);
  if (x.ndim() > 2 && heads_of(x) != 1 && heads_of(x) != batch.back()) {
    Shape apart = x.shape();
    apart.insert(apart.end() - 2, 1);
    Shape repeated = apart;
    repeated[repeated.size() - 3] = batch.back() / heads_of(x);
    Shape merged = x.shape();
    merged[merged.size() - 3] = batch.back();
    x = r.reshape(r.broadcast(r.reshape(std::move(x), apart), repeated), merged);
  }
  return r.broadcast(std::move(x), wanted);
}

// Where a key comes no later than a query. The queries are the rows of `shape`, or if it is `turned` the columns.
Tensor causal_mask(const Recorder& r, const Shape& shape, bool turned) {
  const std::int64_t rows = shape[shape.size() - 2];
  const DType index = std::max(rows, shape.back()) <= std::numeric_limits<std::int32_t>::max() ? i32 : i64;
  const Tensor column = r.conform(r.iota({shape.back()}), index, shape);
  const Tensor row = r.conform(r.iota({rows, 1}), index, shape);
  return turned ? r.apply(Op::kLessEqual, row, column) : r.apply(Op::kLessEqual, column, row);
}

bool is_bias(const Tensor& mask) { return mask.defined() && mask.dtype() != boolean; }

// The scaled scores, with a mask added if it is floating.
Tensor logits_from(const Recorder& r, Tensor scores, double scale, const Tensor& mask) {
  const DType wide = scores.dtype();
  Tensor logits = r.apply(Op::kMultiply, std::move(scores), argument(scale));
  return is_bias(mask) ? r.apply(Op::kAdd, std::move(logits), r.cast(mask, wide)) : logits;
}

Tensor with_hidden(const Recorder& r, Tensor x, long double hidden, const Tensor& mask, bool is_causal, bool turned) {
  const Shape shape = x.shape();
  if (mask.defined() && !is_bias(mask)) x = r.select(r.broadcast(mask, shape), std::move(x), literal(hidden));
  return is_causal ? r.select(causal_mask(r, shape, turned), std::move(x), literal(hidden)) : x;
}

}  // namespace

/// With weights P, the result's cotangent dO, and for each query D = dO . O, the logits' cotangent is
/// dS = P (dO V' - D). Then dQ = dS K, dK = dS' Q and dV = P' dO. Each of the three computes P again from the rows'
/// maxima and totals, as a repetition of its own, so it is a chain that one kernel can do without storing any scores.
/// Each draws the factors F of a dropout again too: P F then takes the place of P in dV, and (dO V') F that of dO V'.
class AttentionRecorder::Backward {
 public:
  Backward(const AttentionRecorder& op, const Tensors& inputs, const Tensors& results, const Tensors& cotangents)
      : op_(op), inputs_(inputs), wide_(working_type(op.dtype_)), cotangent_(cotangents[0]) {
    const Recorder r = repetition(0);
    const Formula sees_nothing = same(Formula(r, results[1]), kHidden);
    const Formula total = select(sees_nothing, 1, Formula(r, results[2]));
    shift_ = select(sees_nothing, 0, Formula(r, results[1]));
    inverse_ = select(sees_nothing, 0, 1 / total);
    // A higher order gives the totals a cotangent too.
    const Tensor products = r.apply(Op::kMultiply, r.cast(cotangent_, wide_), r.cast(results[0], wide_));
    mean_ = Formula(r, r.reduce(Op::kSum, products, {products.ndim() - 1}, true)) - (total * Formula(r, cotangents[2]));
  }

  [[nodiscard]] Tensors cotangents() const {
    const Recorder& r = op_.r_;
    const Tensor& mask = inputs_[kMask];
    const Layout of_values{repetition(3), true};
    return {r.matmul(logit_cotangents({repetition(1), false}, op_.scale_, op_.dtype_), inputs_[kKey]),
            r.matmul(logit_cotangents({repetition(2), true}, op_.scale_, op_.dtype_), inputs_[kQuery]),
            r.matmul(weighted(of_values, inverse_, op_.dtype_, factors(of_values)), cotangent_),
            is_bias(mask) ? logit_cotangents({repetition(4), false}, 1, mask.dtype()) : Tensor()};
  }

 private:
  /// Matrices with a row for each query, or if they are `turned` a column.
  struct Layout {
    [[nodiscard]] Formula operator()(const Tensor& x) const { return {r, turned && x.defined() ? r.transpose(x) : x}; }

    Recorder r;
    bool turned;
  };

  [[nodiscard]] Recorder repetition(int number) const {
    Origin origin = op_.r_.origin();
    origin.repetition = kFirstRepetition + number;
    return {op_.r_.device(), origin};
  }

  // The two products of a chain must have one depth, and zeros add nothing.
  [[nodiscard]] Tensor widened(const Recorder& r, const Tensor& x) const {
    Shape gap = x.shape();
    gap.back() = std::max(inputs_[kKey].shape().back(), inputs_[kValue].shape().back()) - gap.back();
    return r.cast(r.concat({x, r.conform(literal(0), x.dtype(), gap)}, x.ndim() - 1), wide_);
  }

  [[nodiscard]] Tensor dots(const Layout& in, const Tensor& of_queries, const Tensor& of_keys) const {
    const Recorder& r = in.r;
    return r.matmul(widened(r, in.turned ? of_keys : of_queries),
                    r.transpose(widened(r, in.turned ? of_queries : of_keys)));
  }

  // Undefined without dropout.
  [[nodiscard]] Tensor factors(const Layout& in) const {
    if (op_.dropout_p_ == 0) return {};
    return in(op_.factors(in.r, inputs_, matrices(op_.batch_, rows_of(inputs_[kQuery]), rows_of(inputs_[kKey]))));
  }

  // The softmax's terms, times a factor for each query and perhaps one for each term. The masks come last, where a
  // kernel sees that it can skip a block.
  [[nodiscard]] Tensor weighted(const Layout& in, const Tensor& by_query, DType dtype,
                                const Tensor& by_term = {}) const {
    const Recorder& r = in.r;
    const Tensor mask = in(inputs_[kMask]);
    const Formula logits(r, logits_from(r, dots(in, inputs_[kQuery], inputs_[kKey]), op_.scale_, mask));
    Formula terms = (logits - in(shift_)).apply(exponential_for(op_.dtype_)) * in(by_query);
    if (by_term.defined()) terms = terms * Formula(r, by_term);
    return r.cast(with_hidden(r, terms, 0, mask, op_.is_causal_, in.turned), dtype);
  }

  [[nodiscard]] Tensor logit_cotangents(const Layout& in, double factor, DType dtype) const {
    Formula of_weights(in.r, dots(in, cotangent_, inputs_[kValue]));
    if (op_.dropout_p_ > 0) of_weights = of_weights * Formula(in.r, factors(in));
    const Formula spread = of_weights - in(mean_);
    return weighted(in, in.r.apply(Op::kMultiply, inverse_, argument(factor)), dtype, spread);
  }

  const AttentionRecorder& op_;
  const Tensors& inputs_;
  DType wide_;
  Tensor cotangent_;
  // For each query. The first two are 0 if it sees nothing.
  Tensor shift_;
  Tensor inverse_;
  Tensor mean_;
};

// The tag tells the attention provider that the factors are finite.
Tensor AttentionRecorder::factors(const Recorder& r, const Tensors& inputs, const Shape& scores) const {
  Origin origin = r.origin();
  origin.tag = "dropout";
  return dropout_factors({r.device(), origin}, {inputs[kSeed], inputs[kCounter], inputs[kFirstDrawn]}, scores,
                         working_type(dtype_), dropout_p_);
}

Tensors AttentionRecorder::forward(Tensors inputs) const {
  const DType wide = working_type(dtype_);
  Tensor keys = r_.transpose(for_each_head(r_, std::move(inputs[kKey]), wide, batch_));
  Tensor logits = r_.matmul(for_each_head(r_, std::move(inputs[kQuery]), wide, batch_), std::move(keys));
  logits = logits_from(r_, std::move(logits), scale_, inputs[kMask]);
  if (is_bias(inputs[kMask]) && is_taped(logits)) {
    // A row that the bias hides has NaNs for terms. This stops their cotangents, as a boolean mask does.
    logits = r_.select(same(Formula(r_, logits), kHidden), literal(kHidden), logits);
  }
  logits = with_hidden(r_, std::move(logits), kHidden, inputs[kMask], is_causal_, false);

  const AxisList last = {logits.ndim() - 1};
  const Formula greatest(r_, as_constant(r_.reduce(Op::kMax, logits, last, true), r_.origin()));
  const Formula terms = (Formula(r_, logits) - greatest).apply(exponential_for(dtype_));
  const Formula total(r_, r_.reduce(Op::kSum, terms, last, true));
  Tensor weights =
      r_.select(r_.broadcast(same(greatest, kHidden), logits.shape()), literal(0), Tensor(terms * (1 / total)));
  if (dropout_p_ > 0) weights = r_.apply(Op::kMultiply, std::move(weights), factors(r_, inputs, logits.shape()));
  weights = r_.cast(std::move(weights), dtype_);
  return {r_.matmul(std::move(weights), for_each_head(r_, std::move(inputs[kValue]), dtype_, batch_)), greatest, total};
}

Tensor AttentionRecorder::record(Tensors inputs) const {
  const auto body = [this](Tensors given) { return forward(std::move(given)); };
  if (std::ranges::none_of(inputs, is_taped)) return body(std::move(inputs)).front();

  // What is repeated here gets its cotangent summed by the rule for views.
  for (const Input input : {kQuery, kKey, kValue}) inputs[input] = for_each_head(r_, inputs[input], dtype_, batch_);
  if (inputs[kMask].defined()) {
    inputs[kMask] = r_.broadcast(inputs[kMask], matrices(batch_, rows_of(inputs[kQuery]), rows_of(inputs[kKey])));
  }
  const auto backward = [op = *this](const Tensors& given, const Tensors& results, const Tensors& cotangents) {
    return Backward(op, given, results, cotangents).cotangents();
  };
  const Region rule{Region::Kind::kShortcut, kMask + 1, backward};
  return record_region(rule, std::move(inputs), body, r_.origin()).front();
}

}  // namespace sinter
