#include "tensor/transforms/tree_checks.h"

#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_format.h"
#include "tensor/ops/call.h"

namespace sinter {
namespace {

std::string describe(const Spec& type) {
  if (!type.defined) return "undefined";
  return absl::StrFormat("%s %s on %s", std::string(name(type.dtype)), to_string(type.shape), to_string(type.device));
}

std::optional<ErrorCode> difference(const Spec& given, const Spec& wanted, bool any_float) {
  if (given.defined != wanted.defined) return ErrorCode::kInvalidArgument;
  if (!given.defined) return std::nullopt;
  if (given.shape != wanted.shape) return ErrorCode::kShapeMismatch;
  if (any_float ? !is_floating(given.dtype) : given.dtype != wanted.dtype) return ErrorCode::kDTypeMismatch;
  if (given.device != wanted.device) return ErrorCode::kDeviceMismatch;
  return std::nullopt;
}

}  // namespace

void refuse(const detail::Caller& caller, ErrorCode code, std::string_view problem) {
  Call(caller.name, caller.location).fail(code, problem);
}

void check_differentiable(const detail::Caller& caller, std::span<const Tensor> point) {
  for (std::size_t i = 0; i < point.size(); ++i) {
    if (!point[i].defined() || is_floating(point[i].dtype())) continue;
    refuse(caller, ErrorCode::kDTypeMismatch,
           absl::StrFormat("input tensor %d is %s, and only floating tensors have derivatives; cast it, or keep it "
                           "out of the differentiated arguments, as a quantized tensor must be",
                           i, describe(Spec(point[i]))));
  }
}

void check_scalar_result(const detail::Caller& caller, const Tape& tape) {
  const Spec& result = tape.values[tape.outputs.front()].type;
  const std::string given = "the function's result is " + describe(result);
  if (!result.defined) refuse(caller, ErrorCode::kInvalidArgument, given);
  if (!result.varies()) refuse(caller, ErrorCode::kDTypeMismatch, given + ", and must be floating");
  if (element_count(result.shape) != 1) {
    refuse(caller, ErrorCode::kShapeMismatch, given + ", and must be a scalar; reduce it, or use vjp");
  }
}

TreeForm::TreeForm(std::string_view name, std::vector<std::uint64_t> structure, std::vector<Spec> types)
    : name_(name), structure_(std::move(structure)), types_(std::move(types)) {}

TreeForm::TreeForm(std::string_view name, const detail::FlatTree& tree)
    : TreeForm(name, tree.structure, specs_of(tree.tensors)) {}

void TreeForm::check_same(const detail::Caller& caller, std::string_view what, const detail::FlatTree& other) const {
  check_structure(caller, what, other);
  for (std::size_t i = 0; i < types_.size(); ++i) check_tensor(caller, what, i, Spec(other.tensors[i]), false);
}

Tensors TreeForm::derivatives(const detail::Caller& caller, std::string_view what, detail::FlatTree other,
                              bool any_float) const {
  check_structure(caller, what, other);
  for (std::size_t i = 0; i < types_.size(); ++i) {
    if (types_[i].defined && !types_[i].varies()) other.tensors[i] = {};
    if (other.tensors[i].defined()) check_tensor(caller, what, i, Spec(other.tensors[i]), any_float);
  }
  return std::move(other.tensors);
}

void TreeForm::check_structure(const detail::Caller& caller, std::string_view what,
                               const detail::FlatTree& other) const {
  if (other.tensors.size() != types_.size()) {
    refuse(caller, ErrorCode::kInvalidArgument,
           absl::StrFormat("there are %d tensors in %s, and %d in %s", other.tensors.size(), std::string(what),
                           types_.size(), std::string(name_)));
  }
  if (other.structure != structure_) {
    refuse(caller, ErrorCode::kInvalidArgument,
           absl::StrFormat("%s and %s differ in a container's size, a key or a plain value", std::string(what),
                           std::string(name_)));
  }
}

void TreeForm::check_tensor(const detail::Caller& caller, std::string_view what, std::size_t index, const Spec& given,
                            bool any_float) const {
  if (const std::optional<ErrorCode> code = difference(given, types_[index], any_float)) {
    refuse(caller, *code,
           absl::StrFormat("tensor %d of %s is %s, and that of %s is %s", index, std::string(what), describe(given),
                           std::string(name_), describe(types_[index])));
  }
}

}  // namespace sinter
