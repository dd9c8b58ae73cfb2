#include "sinter/attention.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "absl/strings/str_format.h"
#include "sinter/elementwise.h"
#include "sinter/nn.h"
#include "tensor/ops/named_op.h"
#include "tensor/ops/promotion.h"

namespace sinter {
namespace {

constexpr long double kHidden = -std::numeric_limits<long double>::infinity();

std::int64_t rows_of(const Tensor& x) { return x.shape()[x.ndim() - 2]; }
std::int64_t heads_of(const Tensor& x) { return x.shape()[x.ndim() - 3]; }

Shape matrices(Shape batch, std::int64_t rows, std::int64_t columns) {
  batch.push_back(rows);
  batch.push_back(columns);
  return batch;
}

// The leading axes of a key or a value, once each of its heads is repeated for its group of the query's.
Shape batch_of(const Call& call, const Tensor& x, const Tensor& query, bool grouped) {
  Shape batch(x.shape().begin(), x.shape().end() - 2);
  if (x.ndim() < 3 || query.ndim() < 3 || heads_of(x) == heads_of(query)) return batch;
  if (!grouped) {
    if (heads_of(x) == 1 || heads_of(query) == 1) return batch;
    call.fail(ErrorCode::kShapeMismatch,
              absl::StrFormat("%d query heads and %d key or value heads do not broadcast; for groups, set enable_gqa",
                              heads_of(query), heads_of(x)));
  }
  if (heads_of(x) == 0 || heads_of(query) % heads_of(x) != 0) {
    call.fail(ErrorCode::kShapeMismatch,
              absl::StrFormat("%d query heads do not form equal groups for %d key or value heads", heads_of(query),
                              heads_of(x)));
  }
  batch.back() = heads_of(query);
  return batch;
}

// Returns the leading axes of the result.
Shape check_arguments(const Call& call, const Tensor& query, const Tensor& key, const Tensor& value,
                      const AttentionOptions& options) {
  const int least = options.enable_gqa ? 3 : 2;
  if (query.ndim() < least || key.ndim() < least || value.ndim() < least) {
    call.fail(ErrorCode::kShapeMismatch,
              absl::StrFormat("the query, the key and the value need at least %d axes", least));
  }
  if (query.shape().back() != key.shape().back()) {
    call.fail(ErrorCode::kShapeMismatch, absl::StrFormat("the query's head size %d and the key's %d differ",
                                                         query.shape().back(), key.shape().back()));
  }
  if (rows_of(key) != rows_of(value)) {
    call.fail(ErrorCode::kShapeMismatch,
              absl::StrFormat("there are %d keys and %d values", rows_of(key), rows_of(value)));
  }
  Shape batch = batch_of(call, query, query, false);
  for (const Tensor* x : {&key, &value}) batch = call.broadcast(batch, batch_of(call, *x, query, options.enable_gqa));
  const Shape scores = matrices(batch, rows_of(query), rows_of(key));
  call.check_shape(scores);
  for (const Tensor* x : {&query, &key, &value}) call.check_shape(matrices(batch, rows_of(*x), x->shape().back()));
  call.check_shape(matrices(batch, rows_of(query), value.shape().back()));

  if (const Tensor* mask = tensor_in(options.attn_mask)) {
    if (is_integer(mask->dtype())) call.fail(ErrorCode::kDTypeMismatch, "the mask must be boolean or floating");
    if (!broadcasts_to(mask->shape(), scores)) {
      call.fail(ErrorCode::kShapeMismatch, "the mask does not broadcast to the scores' shape " + to_string(scores));
    }
  }
  if (std::isnan(options.dropout_p) || options.dropout_p < 0 || options.dropout_p > 1) {
    call.fail(ErrorCode::kInvalidArgument, absl::StrFormat("dropout_p (%g) must be from 0 to 1", options.dropout_p));
  }
  if (options.scale && !std::isfinite(*options.scale)) {
    call.fail(ErrorCode::kInvalidArgument, absl::StrFormat("the scale (%g) must be finite", *options.scale));
  }
  return batch;
}

// The matrices of `x` in `dtype`, one for each of the batch.
Tensor spread(const Recorder& r, Tensor x, DType dtype, const Shape& batch) {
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

Tensor masked(const Recorder& r, Tensor logits, std::optional<Tensor> mask, bool is_causal) {
  const Shape shape = logits.shape();
  if (mask && mask->dtype() == boolean) {
    logits = r.select(r.broadcast(std::move(*mask), shape), std::move(logits), literal(kHidden));
  } else if (mask) {
    Tensor bias = r.cast(std::move(*mask), logits.dtype());
    logits = r.apply(Op::kAdd, std::move(logits), std::move(bias));
  }
  if (!is_causal) return logits;
  const std::int64_t queries = rows_of(logits);
  const DType index = std::max(queries, shape.back()) <= std::numeric_limits<std::int32_t>::max() ? i32 : i64;
  Tensor visible = r.apply(Op::kLessEqual, r.conform(r.iota({shape.back()}), index, shape),
                           r.conform(r.iota({queries, 1}), index, shape));
  return r.select(std::move(visible), std::move(logits), literal(kHidden));
}

// The softmax along the last axis, with zeros for a row that is all hidden.
Tensor weights_of(const Recorder& r, const Tensor& logits, Op exp) {
  const AxisList last = {logits.ndim() - 1};
  const Tensor greatest = r.reduce(Op::kMax, logits, last, true);
  const Tensor terms = r.apply(exp, r.apply(Op::kSubtract, logits, greatest));
  Tensor weights =
      r.apply(Op::kMultiply, terms, r.apply(Op::kDivide, literal(1), r.reduce(Op::kSum, terms, last, true)));
  Tensor sees_nothing = r.broadcast(r.apply(Op::kEqual, greatest, literal(kHidden)), logits.shape());
  return r.select(std::move(sees_nothing), literal(0), std::move(weights));
}

}  // namespace

Tensor scaled_dot_product_attention(Tensor query, Tensor key, Tensor value, AttentionOptions options,
                                    Location location) {
  constexpr std::string_view kName = "scaled_dot_product_attention";
  const Call call(kName, location, {&query, &key, &value, tensor_in(options.attn_mask)});
  const DType dtype = result_type(result_type(query.dtype(), key.dtype()), value.dtype());
  call.check_dtype(dtype, DTypeSet::kFloating);
  const Shape batch = check_arguments(call, query, key, value, options);
  const auto head_size = static_cast<double>(std::max<std::int64_t>(query.shape().back(), 1));
  const double scale = options.scale.value_or(1 / std::sqrt(head_size));

  const bool drops = options.dropout_p > 0;
  const NamedComposition named(kName, location, {&query, &key, &value, tensor_in(options.attn_mask)});
  const Recorder r = call.composition();
  const DType wide = working_type(dtype);
  const int rank = static_cast<int>(batch.size()) + 2;
  Tensor keys =
      r.permute(spread(r, std::move(key), wide, batch), joined({axis_range(0, rank - 2), {rank - 1, rank - 2}}));
  Tensor logits = r.matmul(spread(r, std::move(query), wide, batch), std::move(keys));
  logits = r.apply(Op::kMultiply, std::move(logits), argument(scale));
  logits = masked(r, std::move(logits), std::move(options.attn_mask), options.is_causal);
  Tensor weights = weights_of(r, logits, is_half(dtype) ? Op::kRoughExp : Op::kExp);
  if (drops) weights = dropout(std::move(weights), options.dropout_p, true, options.dropout_key, location);
  Tensor result = r.matmul(r.cast(std::move(weights), dtype), spread(r, std::move(value), dtype, batch));
  if (drops) return result;  // A registered kernel could not draw the same random numbers.
  return named.offer(std::move(result), [&] {
    return OpAttributes{{"scale", scale}, {"is_causal", options.is_causal}, {"enable_gqa", options.enable_gqa}};
  });
}

}  // namespace sinter
