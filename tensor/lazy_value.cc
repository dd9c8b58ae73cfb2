#include "tensor/lazy_value.h"

namespace sinter {

Tensor LazyValue::make(DeviceContext& device, DType dtype, Shape shape) {
  Tensor tensor;
  tensor.value_ = new LazyValue(device, dtype, std::move(shape));
  return tensor;
}

void LazyValue::throw_undefined() {
  throw Error(ErrorCode::kInvalidArgument, "the tensor has no value: it was default-constructed or moved from");
}

void LazyValue::release() {
  LazyValue* unreferenced = nullptr;
  const auto drop = [&](LazyValue* value) {
    if (value->references_.fetch_sub(1, std::memory_order_acq_rel) != 1) return;
    value->next_to_destroy_ = std::exchange(unreferenced, value);
  };
  drop(this);
  while (unreferenced != nullptr) {
    LazyValue* value = std::exchange(unreferenced, unreferenced->next_to_destroy_);
    for (Tensor& operand : value->operands) drop(std::exchange(operand.value_, nullptr));
    delete value;
  }
}

void LazyValue::complete(Storage result, std::vector<Tensor>& dropped) {
  for (Tensor& operand : operands) dropped.push_back(std::move(operand));
  operands.clear();
  // How an input was made must not show in the key of a plan that reads it.
  op = Op::kInput;
  rounded = false;
  strict = false;
  attributes = {};
  origin.tag = {};
  backlog = {};
  storage = std::move(result);
}

}  // namespace sinter
