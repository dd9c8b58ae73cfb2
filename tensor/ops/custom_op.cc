#include "sinter/custom_op.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "fusers/registered/kernel_registry.h"
#include "ir/intern.h"
#include "tensor/ops/call.h"
#include "tensor/ops/named_op.h"

namespace sinter {
namespace {

// Null if the definition is complete.
const char* find_fault(const OpDefinition& op) {
  if (op.name.empty()) return "it has no name";
  if (primitive_named(op.name) || is_named_composition(op.name)) return "the name is that of one of Sinter's own ops";
  if (op.name.starts_with("sinter.")) return "names that start with \"sinter.\" are kept for Sinter's own ops";
  if (!op.shape_rule) return "it has no shape rule";
  const bool are_distinct = std::set(op.outputs.begin(), op.outputs.end()).size() == op.outputs.size();
  return are_distinct ? nullptr : "two of its outputs have one name";
}

std::string describe(const TensorType& type) { return std::string(name(type.dtype)) + " " + to_string(type.shape); }

std::vector<TensorType> output_types(const Call& call, const OpDefinition& op, std::span<const Tensor> inputs,
                                     const OpAttributes& attributes) {
  std::vector<TensorType> given;
  for (const Tensor& input : inputs) given.push_back({input.dtype(), input.shape()});
  std::vector<TensorType> types;
  try {
    types = op.shape_rule(given, attributes);
  } catch (const Error& error) {
    call.fail(error.code(), error.what());
  } catch (const std::exception& error) {
    call.fail(ErrorCode::kInvalidArgument, error.what());
  }
  if (const std::size_t count = std::max<std::size_t>(op.outputs.size(), 1); types.size() != count) {
    call.fail(ErrorCode::kInvalidArgument,
              absl::StrCat("its shape rule gives ", types.size(), " outputs, and its definition has ", count));
  }
  for (const auto& [dtype, shape] : types) {
    call.check_dtype(dtype);
    call.check_shape(shape);
  }
  return types;
}

void check_decomposition(const Call& call, std::span<const Tensor> results, std::span<const TensorType> types,
                         Device device) {
  if (results.size() != types.size()) {
    call.fail(ErrorCode::kInvalidArgument,
              absl::StrCat("its decomposition gives ", results.size(), " outputs, and its shape rule ", types.size()));
  }
  for (std::size_t i = 0; i < results.size(); ++i) {
    const auto fail = [&](ErrorCode code, const std::string& problem) {
      call.fail(code, absl::StrCat("output ", i, " of its decomposition is ", problem));
    };
    if (!results[i].defined()) fail(ErrorCode::kInvalidArgument, "undefined");
    if (results[i].device() != device) {
      fail(ErrorCode::kDeviceMismatch,
           "on " + to_string(results[i].device()) + ", and the inputs on " + to_string(device));
    }
    if (const TensorType found{results[i].dtype(), results[i].shape()}; found != types[i]) {
      fail(found.dtype != types[i].dtype ? ErrorCode::kDTypeMismatch : ErrorCode::kShapeMismatch,
           describe(found) + ", and its shape rule says " + describe(types[i]));
    }
  }
}

}  // namespace

CustomOp::CustomOp(OpDefinition definition) : definition_(std::make_shared<OpDefinition>(std::move(definition))) {
  if (const char* fault = find_fault(*definition_)) {
    throw Error(ErrorCode::kInvalidArgument, absl::StrCat("cannot define the op \"", definition_->name, "\": ", fault));
  }
}

std::vector<Tensor> CustomOp::operator()(std::vector<Tensor> inputs, const OpAttributes& attributes,
                                         Location location) const {
  const std::vector<Tensor> operands = std::move(inputs);  // The parameter would outlive this call, and hold them.
  const OpDefinition& op = *definition_;
  const Origin origin{location, intern(op.name)};
  const Call call(origin.tag, location, operands);
  if (operands.empty()) call.fail(ErrorCode::kInvalidArgument, "needs at least one input");
  const NamedCall named{op.name, attributes, op.outputs, output_types(call, op, operands, attributes)};

  const auto is_empty = [](const TensorType& type) { return element_count(type.shape) == 0; };
  const bool has_empty =
      std::ranges::count(operands, 0, &Tensor::size) > 0 || std::ranges::any_of(named.outputs, is_empty);
  std::vector<Tensor> decomposed;
  if (op.decomposition) {
    decomposed = op.decomposition(operands, attributes);
    check_decomposition(call, decomposed, named.outputs, operands.front().device());
    if (has_empty || !has_kernel(op.name, operands)) return decomposed;
  } else if (std::ranges::all_of(named.outputs, is_empty)) {
    for (const auto& [dtype, shape] : named.outputs)
      decomposed.push_back(upload({}, dtype, shape, operands.front().device()));
    return decomposed;
  } else if (has_empty) {
    call.fail(ErrorCode::kUnsupported, "it has no decomposition, and kernels are not given empty tensors");
  } else if (!has_kernel(op.name, operands)) {
    call.fail(ErrorCode::kUnsupported, "it has no decomposition, and no kernel is registered for these dtypes");
  }
  return record_call(named, operands, std::move(decomposed), origin);
}

}  // namespace sinter
