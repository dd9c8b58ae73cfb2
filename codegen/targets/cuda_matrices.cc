#include "codegen/targets/cuda_matrices.h"

#include <deque>

#include "ir/binary.h"

namespace sinter::codegen {
namespace {

// The side of the four squares that make up a matrix.
constexpr int kHalf = 8;
constexpr int kItemBytes = 2;
constexpr int kSumBytes = 4;

// Of each square of a sum, thread t has columns 2 (t % 4) and the next in row t / 4. The squares go down, then across.
class CudaMatrices final : public MatrixUnit {
 public:
  CudaMatrices(CudaBuilder& gpu, DType dtype) : gpu_(gpu), dtype_(dtype) {}

  [[nodiscard]] MatrixShape shape() const override { return kCudaMatrixShape; }

  OperandMatrix load_left(const MatrixPlace& place) override { return load(place, place.columns_are_lines); }
  OperandMatrix load_right(const MatrixPlace& place) override { return load(place, !place.columns_are_lines); }

  SumMatrix declare_sum() override { return {&sums_.emplace_back(gpu_.declare_variable(Type::kF32, kHalf))}; }
  void clear(SumMatrix sum) override { gpu_.assign(variable(sum), broadcast(gpu_.constant(Type::kF32, 0), kHalf)); }

  // One instruction gives the left half of a sum, and another the right.
  void add_product(SumMatrix sum, OperandMatrix left, OperandMatrix right) override {
    const Val before = gpu_.value_of(variable(sum));
    const auto half = [&](int i) {
      return gpu_.multiply_fragments(dtype_, registers(left), slice(registers(right), 2 * i, 2),
                                     slice(before, 4 * i, 4));
    };
    gpu_.assign(variable(sum), join({half(0), half(1)}));
  }

  void scale_rows(SumMatrix sum, const Val& factors) override {
    const auto pair = [&](int down) {
      return broadcast(gpu_.load_shared(factors + ((own_row() + down) * kSumBytes), Type::kF32, 1), 2);
    };
    const Val half = join({pair(0), pair(kHalf)});
    gpu_.assign(variable(sum), gpu_.value_of(variable(sum)) * join({half, half}));
  }

  void store_sum(const MatrixPlace& place, SumMatrix sum) override {
    const int row_bytes = place.columns_are_lines ? kSumBytes : place.line_bytes;
    const int column_bytes = place.columns_are_lines ? place.line_bytes : kSumBytes;
    const int together = place.columns_are_lines ? 1 : 2;
    const Val first = place.offset + (own_row() * row_bytes) + (gpu_.thread() % 4 * 2 * column_bytes);
    const Val values = gpu_.value_of(variable(sum));
    for (int i = 0; i < values.lanes(); i += together) {
      const int distance = (i / 2 % 2 * kHalf * row_bytes) + (((i / 4 * kHalf) + (i % 2)) * column_bytes);
      gpu_.store_shared(first + distance, slice(values, i, together));
    }
  }

 private:
  static const Val& registers(OperandMatrix matrix) { return *static_cast<const Val*>(matrix.opaque); }
  static const Variable& variable(SumMatrix sum) { return *static_cast<const Variable*>(sum.opaque); }

  [[nodiscard]] Val own_row() const { return gpu_.thread() % gpu_.target().subgroup_size / 4; }

  // mma.sync wants the squares of either operand down first, and the elements of a register along the depth.
  OperandMatrix load(const MatrixPlace& place, bool lines_cross_depth) {
    const Val down = gpu_.thread() & kHalf;
    const Val across = (gpu_.thread() & (2 * kHalf)) >> 1;
    const Val line = (gpu_.thread() % kHalf) + (place.columns_are_lines ? across : down);
    const Val in_line = place.columns_are_lines ? down : across;
    const Val offset = place.offset + (line * place.line_bytes) + (in_line * kItemBytes);
    return {&operands_.emplace_back(gpu_.load_matrices(offset, lines_cross_depth))};
  }

  CudaBuilder& gpu_;
  DType dtype_;
  std::deque<Val> operands_;
  std::deque<Variable> sums_;
};

}  // namespace

std::unique_ptr<MatrixUnit> make_cuda_matrices(CudaBuilder& gpu, DType dtype) {
  return std::make_unique<CudaMatrices>(gpu, dtype);
}

}  // namespace sinter::codegen
