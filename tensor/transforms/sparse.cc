#include "sinter/sparse.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "sinter/compile.h"
#include "tensor/ops/recorder.h"
#include "tensor/region.h"
#include "tensor/transforms/batching.h"
#include "tensor/transforms/colouring.h"
#include "tensor/transforms/reverse.h"
#include "tensor/transforms/series.h"
#include "tensor/transforms/sparsity.h"
#include "tensor/transforms/tree_checks.h"

namespace sinter {
namespace {

// Each tape here has one output, and is differentiated by its first argument.

const Spec& input_of(const Tape& tape) { return tape.values[tape.arguments.front()].type; }
const Spec& output_of(const Tape& tape) { return tape.values[tape.outputs.front()].type; }

Tensors push(const Tape& tape, const Tensors& point, const Tensors& direction, const Origin& origin) {
  return tape.with_zeros(tape.outputs, Expansion(tape, point).advance(direction), origin);
}

Tensors pull(const Tape& tape, const Tensors& point, const Tensors& cotangent, const Origin& origin) {
  Tensors all = pull_back(tape, replay(tape, point), {true}, cotangent);
  all.resize(1);
  return tape.with_zeros(std::span(tape.arguments).first(1), std::move(all), origin);
}

Tape gradient_of(const Tape& tape, const Origin& origin) {
  const Spec& result = output_of(tape);
  const Tensor one = Recorder(result.device, origin).conform(literal(1), result.dtype, result.shape);
  return trace(
      tape.types(tape.arguments), [&](const Tensors& point) { return pull(tape, point, {one}, origin); }, origin);
}

Pattern pattern_of(const Tape& tape, const Origin& origin) {
  std::vector<Spec> types = tape.types(tape.arguments);
  types.push_back(input_of(tape));
  const auto along_last = [&](const Tensors& all) {
    return push(tape, {all.begin(), all.end() - 1}, {all.back()}, origin);
  };
  return find_pattern(trace(types, along_last, origin));
}

// Otherwise its second derivatives need not be symmetric.
bool has_true_derivatives(const Tape& tape) {
  return std::ranges::all_of(tape.steps, [](const Tape::Step& step) {
    if (step.region == nullptr) return true;
    const Region::Kind kind = step.region->kind;
    return kind != Region::Kind::kOverride && kind != Region::Kind::kConstant &&
           has_true_derivatives(step.region->body);
  });
}

Tensor upload_indices(const std::vector<std::int64_t>& indices, Device device) {
  return upload(std::as_bytes(std::span(indices)), i64, {std::ssize(indices)}, device);
}

/// From the arguments to the values of the entries.
class Sweep {
 public:
  Sweep(Tape tape, const Colouring& colouring, const Origin& origin)
      : tape_(std::move(tape)),
        origin_(origin),
        by_rows_(colouring.by_rows),
        count_(colouring.count),
        colours_(upload_indices(colouring.colours, input_of(tape_).device)),
        places_(upload_indices(colouring.places, input_of(tape_).device)) {}

  Tensor operator()(const Tensors& point) const {
    const Recorder r(input_of(tape_).device, origin_);
    if (count_ == 0) return r.conform(literal(0), output_of(tape_).dtype, {0});
    const Spec& line = by_rows_ ? output_of(tape_) : input_of(tape_);
    Shape shape = line.shape;
    shape.insert(shape.begin(), count_);
    const Tensors seeds = {r.reshape(r.cast(r.apply(Op::kEqual, colours_, r.iota({count_, 1})), line.dtype), shape)};
    const auto for_one = [&](const Tensors& seed) { return (by_rows_ ? pull : push)(tape_, point, seed, origin_); };
    const Tensor sums = replay_batched(trace(std::span(&line, 1), for_one, origin_), seeds, {true}, count_).front();
    return r.cast(r.take(r.reshape(sums, {sums.size()}), places_, 0), output_of(tape_).dtype);
  }

 private:
  Tape tape_;
  Origin origin_;
  bool by_rows_;
  std::int64_t count_;
  Tensor colours_;
  Tensor places_;
};

Tape trace_checked(const detail::Caller& caller, const detail::FlatFunction& function, const TreeForm& form) {
  const Spec& x = form.types().front();
  if (!x.defined) refuse(caller, ErrorCode::kInvalidArgument, "x is undefined");
  if (element_count(x.shape) > std::numeric_limits<std::int32_t>::max()) {
    refuse(caller, ErrorCode::kUnsupported, "x must have fewer than 2^31 elements");
  }
  Tape tape = trace(form.types(), function, origin_of(caller));
  if (!output_of(tape).varies()) refuse(caller, ErrorCode::kDTypeMismatch, "the function's result must be floating");
  return tape;
}

}  // namespace

struct SparseDerivative::State {
  std::string_view name;
  TreeForm form;
  /// It has no values.
  Csr matrix;
  std::int64_t colours;
  Compiled<Sweep> sweep;
};

SparseDerivative::SparseDerivative(Kind kind, const detail::FlatFunction& function, detail::FlatTree arguments,
                                   Location location) {
  const detail::Caller caller{kind == Kind::kHessian ? "sparse_hessian" : "sparse_jacobian", location};
  const Origin origin = origin_of(caller);
  check_differentiable(caller, std::span(arguments.tensors).first(1));
  TreeForm form("those that the function was traced with", arguments);
  Tape tape = trace_checked(caller, function, form);
  const bool is_symmetric = kind == Kind::kHessian && has_true_derivatives(tape);
  if (kind == Kind::kHessian) {
    check_scalar_result(caller, tape);
    tape = gradient_of(tape, origin);
  }
  Pattern pattern = pattern_of(tape, origin);
  if (is_symmetric) pattern = pattern.symmetrized();
  const Colouring colouring = is_symmetric ? colour_symmetric(pattern) : colour_lines(pattern);
  const Device device = input_of(tape).device;
  Csr matrix{pattern.rows(), pattern.columns, upload_indices(pattern.offsets, device),
             upload_indices(pattern.entries, device)};
  state_ = std::make_shared<const State>(caller.name, std::move(form), std::move(matrix), colouring.count,
                                         compile(Sweep(std::move(tape), colouring, origin), {}, location));
}

std::int64_t SparseDerivative::colors() const { return state_->colours; }

Csr SparseDerivative::at(detail::FlatTree arguments, Location location) const {
  state_->form.check_same({state_->name, location}, "the arguments", arguments);
  Csr matrix = state_->matrix;
  matrix.values = state_->sweep(arguments.tensors);
  return matrix;
}

}  // namespace sinter
