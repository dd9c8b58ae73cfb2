// Linear quantization, and products of quantized integers.
#include "onnx/ops/ops.h"
#include "onnx/ops/windows.h"

namespace sinter::onnx {
namespace {

// A scale or a zero point in a shape that broadcasts to `x`: for the whole of it, along an axis, or by blocks.
Tensor spread(const Call& call, const Tensor& parameter, const Tensor& x) {
  if (parameter.size() == 1) return reshape(parameter, {});
  const int axis = call.axis(x.ndim(), 1);
  const std::int64_t block = call.integer("block_size", 0);
  return block > 0 ? slice(repeat(parameter, block, axis), axis, 0, x.shape()[axis]) : along(parameter, axis, x.ndim());
}

// A cast saturates.
Tensor to_codes(const Tensor& steps, const Tensor& zero, DType dtype) {
  if (is_floating(dtype)) Call::refuse("quantizing to floats");
  return astype(astype(round(steps), f32) + astype(zero, f32), dtype);
}

Tensor quantized(const Call& call) {
  const Tensor x = call[0];
  const Tensor zero = call.has(2) ? spread(call, call[2], x) : zeros({}, u8, call.device());
  const DType precision = call.dtype("precision", is_floating(call[1].dtype()) ? call[1].dtype() : f32);
  const Tensor steps = astype(x, precision) / astype(spread(call, call[1], x), precision);
  return to_codes(steps, zero, call.dtype("output_dtype", zero.dtype()));
}

Tensor dequantized(const Call& call) {
  const Tensor x = call[0];
  Tensor steps = astype(x, f32);
  if (call.has(2)) steps = steps - astype(spread(call, call[2], x), f32);
  return astype(steps * astype(spread(call, call[1], x), f32), call.dtype("output_dtype", call[1].dtype()));
}

Tensors dynamically_quantized(const Call& call) {
  const Tensor x = call[0];
  const Tensor low = minimum(min(x), 0);
  const Tensor range = maximum(max(x), 0) - low;
  const Tensor scale = where(equal(range, 0), 1, range / 255);
  const Tensor zero = astype(round(-low / scale), u8);
  return {to_codes(x / scale, zero, u8), scale, zero};
}

// One number, or one for each entry of an axis, which counts from the end. One of several axes broadcasts as it is.
Tensor parameter(const Call& call, std::size_t input, int axis, DType dtype) {
  if (!call.has(input)) return zeros({}, dtype, call.device());
  const Tensor given = astype(call[input], dtype);
  if (given.size() == 1) return reshape(given, {});
  return given.ndim() == 1 ? along(given, 0, -axis) : given;
}

Tensor centred(const Call& call, std::size_t codes, std::size_t zero, int axis) {
  return astype(call.ranked(codes, 1), i32) - parameter(call, zero, axis, i32);
}

Tensor integer_product(const Call& call) { return matmul(centred(call, 0, 2, -2), centred(call, 1, 3, -1)); }

Tensor integer_convolution(const Call& call) {
  return convolve(call, centred(call, 0, 2, -1), centred(call, 1, 3, -call[1].ndim()), {});
}

// Both take an operand, its scale and its zero point; the same again; and the scale and zero point of the result.
Tensor requantized(const Call& call, const Tensor& sums, const Tensor& scale) {
  return to_codes(astype(sums, f32) * (scale / parameter(call, 6, -2, f32)), parameter(call, 7, -2, f32),
                  call[7].dtype());
}

Tensor linear_product(const Call& call) {
  // ONNX's specification saturates it, and its tests wrap it.
  if (call.value(7).dtype == i8) Call::refuse("a result of int8");
  return requantized(call, matmul(centred(call, 0, 2, -2), centred(call, 3, 5, -1)),
                     parameter(call, 1, -2, f32) * parameter(call, 4, -1, f32));
}

Tensor linear_convolution(const Call& call) {
  const int rank = call.ranked(3, 3).ndim();
  return requantized(call, convolve(call, centred(call, 0, 2, -1), centred(call, 3, 5, -rank), call.optional(8)),
                     parameter(call, 1, -1, f32) * parameter(call, 4, 1 - rank, f32));
}

}  // namespace

OpTable quantization_ops() {
  return {{"ConvInteger", one<integer_convolution>, 10},
          {"DequantizeLinear", one<dequantized>, 10},
          {"DynamicQuantizeLinear", dynamically_quantized},
          {"MatMulInteger", one<integer_product>, 10},
          {"QLinearConv", one<linear_convolution>, 10},
          {"QLinearMatMul", one<linear_product>, 10},
          {"QuantizeLinear", one<quantized>, 10}};
}

}  // namespace sinter::onnx
