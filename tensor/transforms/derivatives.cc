#include "sinter/derivatives.h"

#include <memory>
#include <utility>

#include "absl/strings/str_format.h"
#include "tensor/ops/recorder.h"
#include "tensor/region.h"
#include "tensor/transforms/recollection.h"
#include "tensor/transforms/reverse.h"
#include "tensor/transforms/series.h"
#include "tensor/transforms/tree_checks.h"

namespace sinter::detail {
namespace {

// The series of an op's rule nest once for each order, and traces nest at most 250 deep.
constexpr int kMostCoefficients = 32;

Tape trace_at(const Caller& caller, const FlatFunction& function, const Tensors& point) {
  check_differentiable(caller, point);
  return trace(specs_of(point), function, origin_of(caller));
}

}  // namespace

Differentiated differentiate(const Caller& caller, const FlatFunction& function, TensorList point) {
  const Tape tape = trace_at(caller, function, point);
  check_scalar_result(caller, tape);
  Tensors values = replay(tape, std::exchange(point, {}));
  Tensors results = pick(values, tape.outputs);
  const Spec type(results.front());
  const Tensors seed = {Recorder(type.device, origin_of(caller)).conform(literal(1), type.dtype, type.shape)};
  return {std::move(results), gradients(tape, std::move(values), seed, origin_of(caller))};
}

FlatPullback linearize(const Caller& caller, const FlatFunction& function, TensorList point) {
  auto tape = std::make_shared<const Tape>(trace_at(caller, function, point));
  Tensors values = replay(*tape, std::exchange(point, {}));
  Tensors results = pick(values, tape->outputs);
  auto pull = [caller, tape, values = without_cheap_values(*tape, std::move(values))](
                  FlatTree cotangent, const std::vector<std::uint64_t>& structure) {
    const TreeForm form("the result", structure, tape->types(tape->outputs));
    return gradients(*tape, with_cheap_values(*tape, values),
                     form.derivatives(caller, "the cotangent", std::move(cotangent)), origin_of(caller));
  };
  return {std::move(results), std::move(pull)};
}

std::vector<TensorList> expand(const Caller& caller, const FlatFunction& function, FlatTree point, FlatTree direction,
                               int count) {
  if (count < 1 || count > kMostCoefficients) {
    refuse(caller, ErrorCode::kInvalidArgument,
           absl::StrFormat("the count of coefficients (%d) must be from 1 to %d", count, kMostCoefficients));
  }
  check_differentiable(caller, point.tensors);
  Tensors along = TreeForm("the point", point).derivatives(caller, "the direction", std::move(direction));
  const Tape tape = trace(specs_of(point.tensors), function, origin_of(caller));
  Expansion series(tape, std::exchange(point.tensors, {}));
  std::vector<TensorList> all = {series.outputs()};
  while (std::ssize(all) < count) {
    Tensors terms = series.advance(std::exchange(along, Tensors(along.size())));
    all.push_back(tape.with_zeros(tape.outputs, std::move(terms), origin_of(caller)));
  }
  return all;
}

Tensor hold_constant(Tensor x, Location location) { return as_constant(std::move(x), {location, "stop_gradient"}); }

bool is_transforming() { return is_taping(); }

TensorList call_checkpointed(const Caller& caller, const FlatFunction& function, TensorList inputs) {
  return record_region({.kind = Region::Kind::kCheckpoint}, std::move(inputs), function, origin_of(caller));
}

}  // namespace sinter::detail
