#include "conformance/cases.h"

#include <algorithm>
#include <utility>

#include "ir/interpreter/element.h"
#include "sinter/routing.h"
#include "tensor/library_hooks.h"

namespace sinter::conformance {
namespace {

class CaseRecorder {
 public:
  CaseRecorder(Op op, DType dtype, Operands& operands)
      : op_(op), dtype_(dtype), operands_(operands), trial_(operands.trial()), shape_(trial_.shape) {}

  void record_all() {
    const OpClass op_class = info(op_).op_class;
    if (op_class == OpClass::kSource) {
      source();
    } else if (op_ == Op::kView) {
      keep(operands_.view(0, dtype_, shape_));
      keep(operands_.view(1, dtype_, shape_));
    } else if (op_class == OpClass::kElementwise) {
      elementwise();
    } else if (op_class == OpClass::kContraction) {
      if (shape_.size() >= 2) matmul();
    } else if (!shape_.empty()) {
      op_class == OpClass::kReduction ? reduction() : along_axis();
    }
  }

  void indexing(const Values& indices) {
    const Shape indexed = resized(trial_.axis, std::ssize(indices));
    std::vector<Tensor> inputs = {operand(0), operands_.integers(indices, {std::ssize(indices)})};
    if (op_ == Op::kScatter) inputs.push_back(operands_.get(1, dtype_, indexed));
    add(dtype_, op_ == Op::kTake ? indexed : shape_, std::move(inputs), {trial_.axis});
  }

  std::vector<Tensor> results;

 private:
  // A backend's limits are among the things that routing reads, so this asks routing.
  void keep(Tensor result) {
    if (runs_wholly_on(result, operands_.device())) results.push_back(std::move(result));
  }

  void add(DType dtype, const Shape& shape, std::vector<Tensor> inputs, Attributes attributes = {}) {
    const Node node{.op = op_, .dtype = dtype, .shape = shape, .attributes = std::move(attributes)};
    keep(hooks::record_primitive(node, inputs, operands_.device()));
  }

  Tensor operand(int number, Domain domain = Domain::kAnything) {
    return operands_.get(number, dtype_, shape_, domain);
  }

  [[nodiscard]] Shape resized(std::size_t axis, std::int64_t extent) const {
    Shape shape = shape_;
    shape[axis] = extent;
    return shape;
  }

  void source() {
    const long double value = trial_.has_special_values ? special_values(dtype_).back() : 3;
    const auto bits = static_cast<std::int64_t>(encode_element(value, dtype_));
    add(dtype_, shape_, {}, op_ == Op::kIota ? Attributes{} : Attributes{bits});
  }

  // To each other dtype that is declared.
  void conversions() {
    for (const DType to : kAllDTypes) {
      const bool is_defined = to != dtype_ && (op_ == Op::kCast || item_size(to) == item_size(dtype_));
      if (is_defined && capabilities(operands_.device()).ops.contains(op_, to)) add(to, shape_, {operand(0)});
    }
  }

  void elementwise() {
    if (op_ == Op::kCast || op_ == Op::kBitcast) {
      conversions();
    } else if (op_ == Op::kWhere) {
      add(dtype_, shape_, {operands_.get(2, boolean, shape_), operand(0), operand(1)});
    } else if (op_ == Op::kRandomBits) {
      add(u32, shape_, {operand(0, Domain::kPositions), operand(1), operand(2)});
    } else {
      const bool is_circular = op_ == Op::kSin || op_ == Op::kCos || op_ == Op::kTan;
      std::vector<Tensor> inputs = {operand(0, is_circular ? Domain::kAngles : Domain::kAnything)};
      if (info(op_).operands == 2) inputs.push_back(operand(1));
      add(info(op_).result == ResultRule::kBool ? boolean : dtype_, shape_, std::move(inputs));
    }
  }

  void matmul() {
    const std::size_t rows = shape_.size() - 2;
    // One column makes it a product with a vector, which tends to have code of its own.
    const std::int64_t columns = trial_.shape.back() > 1000 ? 1 : 23;
    Shape right = resized(rows + 1, columns);
    right[rows] = shape_.back();
    add(dtype_, resized(rows + 1, columns),
        {operand(0, Domain::kTerms), operands_.get(1, dtype_, right, Domain::kTerms)});
  }

  void reduction() {
    Shape shape;
    for (std::size_t axis = 0; axis < shape_.size(); ++axis) {
      const bool is_reduced = ((trial_.reduced >> axis) & 1) != 0;
      if (!is_reduced || trial_.keeps_axes) shape.push_back(is_reduced ? 1 : shape_[axis]);
    }
    add(info(op_).result == ResultRule::kOwn ? i64 : dtype_, shape, {operand(0, Domain::kTerms)}, {trial_.reduced});
  }

  // Runs of three equal keys along the axis.
  [[nodiscard]] Tensor scan_keys() const {
    const std::int64_t stride = contiguous_strides(shape_)[trial_.axis];
    Values keys;
    for (std::int64_t i = 0; i < element_count(shape_); ++i) {
      const std::int64_t run = i / stride % shape_[trial_.axis] / 3;
      keys.push_back(run);
    }
    return operands_.integers(keys, shape_);
  }

  void along_axis() {
    const int axis = trial_.axis;
    const std::int64_t extent = shape_[axis];
    const long double last = extent - 1;
    if (op_ == Op::kConcat) {
      add(dtype_, resized(axis, extent + 2), {operand(0), operands_.get(1, dtype_, resized(axis, 2))}, {axis});
    } else if (op_ == Op::kTake) {
      indexing({last, 0, -1, 1, -last - 1, 1, 0});
    } else if (op_ == Op::kScatter) {
      indexing({last, last, -last - 1});
    } else if (op_ == Op::kArgSort) {
      add(i64, shape_, {operand(0)}, {axis});
    } else {
      add(dtype_, shape_, {operand(0, Domain::kTerms)}, {axis});
      add(dtype_, shape_, {operand(0, Domain::kTerms), scan_keys()}, {axis});
    }
  }

  Op op_;
  DType dtype_;
  Operands& operands_;
  const Trial& trial_;
  const Shape& shape_;
};

}  // namespace

std::vector<Tensor> record_cases(Op op, DType dtype, Operands& operands) {
  CaseRecorder recorder(op, dtype, operands);
  recorder.record_all();
  return std::move(recorder.results);
}

Tensor record_indexing(Op op, DType dtype, Operands& operands, const Values& indices) {
  CaseRecorder recorder(op, dtype, operands);
  recorder.indexing(indices);
  return recorder.results.empty() ? Tensor() : recorder.results.front();
}

}  // namespace sinter::conformance
