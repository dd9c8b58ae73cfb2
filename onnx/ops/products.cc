// Matrix products.
#include "onnx/ops/compositions.h"
#include "onnx/ops/ops.h"

namespace sinter::onnx {
namespace {

Tensor product(const Call& call) {
  if (std::optional<Tensor> attention = recognize_attention(call)) return *attention;
  return matmul(call[0], call[1]);
}

Tensor general_product(const Call& call) {
  const Tensor a = call.ranked(0, 1);
  const Tensor b = call.ranked(1, 2, 2);
  const auto scaled = [](const Tensor& x, double factor) { return factor == 1 ? x : x * factor; };
  Tensor result = scaled(matmul(call.flag("transA") && a.ndim() > 1 ? matrix_transpose(a) : a,
                                call.flag("transB") ? matrix_transpose(b) : b),
                         call.real("alpha", 1));
  if (const double beta = call.real("beta", 1); call.has(2) && beta != 0) result = result + scaled(call[2], beta);
  return astype(result, a.dtype());
}

Tensor summation(const Call& call) {
  const std::vector<std::string>& equation = call.attribute("equation").strings;
  Call::require(equation.size() == 1, "its equation must be a string");
  Tensors operands;
  for (std::size_t i = 0; i < call.input_count(); ++i) operands.push_back(call[i]);
  return astype(einsum(equation[0], std::move(operands)), call.value(0).dtype);
}

}  // namespace

OpTable product_ops() { return {{"Einsum", one<summation>}, {"Gemm", one<general_product>}, {"MatMul", one<product>}}; }

}  // namespace sinter::onnx
