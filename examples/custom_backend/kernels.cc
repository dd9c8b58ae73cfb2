// The two kernels: a matmul that reads its operands in place where BLAS can, and a copy for the views where it cannot.
#include <cblas.h>
#include <sinter/kernel.h>

#include <limits>

#include "blas.h"

namespace blas {
namespace {

namespace st = sinter;

// Where the `index`th of the blocks that the first `axes` axes count starts, in elements.
std::int64_t start_of(const st::InputLayout& input, std::size_t axes, std::int64_t index) {
  std::int64_t start = input.offset;
  for (std::size_t axis = axes; axis-- > 0; index /= input.shape[axis]) {
    start += index % input.shape[axis] * input.strides[axis];
  }
  return start;
}

// How BLAS is told of the last two axes of an input.
struct Matrix {
  CBLAS_TRANSPOSE transpose;
  int leading;
};

// The step between `lines` lines of `length` elements, if each is dense and they follow one another without overlap.
std::optional<int> line_step(std::int64_t lines, std::int64_t between, std::int64_t length, std::int64_t within) {
  if (lines == 1) between = length;  // The stride of an axis of 1 means nothing.
  if ((length > 1 && within != 1) || between < length || between > std::numeric_limits<int>::max()) return std::nullopt;
  return static_cast<int>(between);
}

std::optional<Matrix> as_matrix(const st::InputLayout& input) {
  const auto step = [&](std::size_t outer, std::size_t inner) {
    return line_step(input.shape[outer], input.strides[outer], input.shape[inner], input.strides[inner]);
  };
  const std::size_t rows = input.shape.size() - 2;
  if (const std::optional<int> leading = step(rows, rows + 1)) return Matrix{CblasNoTrans, *leading};
  if (const std::optional<int> leading = step(rows + 1, rows)) return Matrix{CblasTrans, *leading};
  return std::nullopt;
}

// After a refusal Sinter copies the views with `copy_view`, and asks again about dense operands.
std::optional<std::string> refuse_matmul(const st::KernelCall& call, const st::DeviceProperties& /*device*/) {
  if (as_matrix(call.inputs[0]) && as_matrix(call.inputs[1])) return std::nullopt;
  return "BLAS needs dense rows or dense columns, in ascending order";
}

void matmul(const st::KernelCall& call, const st::KernelBuffers& buffers) {
  const st::InputLayout& a = call.inputs[0];
  const st::InputLayout& b = call.inputs[1];
  const Matrix left = as_matrix(a).value();
  const Matrix right = as_matrix(b).value();
  const std::size_t batch_axes = a.shape.size() - 2;
  // They fit: the backend declares that no tensor of its ops has more elements than an int can count.
  const auto m = static_cast<int>(a.shape[batch_axes]);
  const auto k = static_cast<int>(a.shape.back());
  const auto n = static_cast<int>(b.shape.back());
  for (std::int64_t batch = 0; batch < st::element_count(a.shape) / m / k; ++batch) {
    cblas_sgemm(CblasRowMajor, left.transpose, right.transpose, m, n, k, 1,
                buffers.inputs[0].as<const float>() + start_of(a, batch_axes, batch), left.leading,
                buffers.inputs[1].as<const float>() + start_of(b, batch_axes, batch), right.leading, 0,
                buffers.outputs[0].as<float>() + batch * m * n, n);
  }
}

void copy_view(const st::KernelCall& call, const st::KernelBuffers& buffers) {
  const st::InputLayout& view = call.inputs[0];
  const bool has_axes = !view.shape.empty();
  const std::int64_t length = has_axes ? view.shape.back() : 1;
  const std::int64_t step = has_axes ? view.strides.back() : 0;
  auto* out = buffers.outputs[0].as<float>();
  for (std::int64_t row = 0; row < st::element_count(view.shape) / length; ++row) {
    const float* in = buffers.inputs[0].as<const float>() + start_of(view, has_axes ? view.shape.size() - 1 : 0, row);
    for (std::int64_t i = 0; i < length; ++i) *out++ = in[i * step];
  }
}

}  // namespace

void register_kernels() {
  st::register_kernel({.op = "matmul",
                       .name = "sgemm",
                       .backend = kBackendName,
                       .dtypes = {st::f32, st::f32},
                       .code = st::HostCode{matmul},
                       .refuse = refuse_matmul,
                       .reads_views = true});
  st::register_kernel({.op = "view",
                       .name = "strided_copy",
                       .backend = kBackendName,
                       .dtypes = {st::f32},
                       .code = st::HostCode{copy_view}});
}

}  // namespace blas
