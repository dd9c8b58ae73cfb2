#include "sinter/attention.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_format.h"
#include "sinter/elementwise.h"
#include "tensor/ops/attention_recorder.h"
#include "tensor/ops/named_op.h"
#include "tensor/ops/promotion.h"

namespace sinter {
namespace {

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

  const NamedComposition named(kName, location, {&query, &key, &value, tensor_in(options.attn_mask)});
  const Recorder r = call.composition();
  const AttentionRecorder attention(r, dtype, batch, scale, options.is_causal, options.dropout_p);
  const Shape scores = matrices(batch, rows_of(query), rows_of(key));
  Tensors inputs = {std::move(query), std::move(key), std::move(value),
                    std::move(options.attn_mask).value_or(Tensor())};
  if (options.dropout_p > 0) {
    const DrawSource source = start_draw(call, r, scores, options.dropout_key);
    inputs.insert(inputs.end(), {source.seed, source.counter, source.first});
    return attention.record(std::move(inputs));  // A registered kernel could not draw the same random numbers.
  }
  return named.offer(attention.record(std::move(inputs)), [&] {
    return OpAttributes{{"scale", scale}, {"is_causal", options.is_causal}, {"enable_gqa", options.enable_gqa}};
  });
}

}  // namespace sinter
