#include "tensor/lazy_value.h"

#include "runtime/spare_memory.h"

namespace sinter {
namespace {

// Room for the graph of a large model, in about a megabyte.
using SpareValues = SpareMemory<LazyValue, 4096>;

}  // namespace

void* LazyValue::operator new(std::size_t /*size*/) { return SpareValues::take(); }

void LazyValue::operator delete(void* memory) { SpareValues::give_back(memory); }

Tensor LazyValue::make(DeviceContext& device, DType dtype, Shape shape) {
  Tensor tensor;
  tensor.value_ = new LazyValue(device, dtype, std::move(shape));
  return tensor;
}

Tensor LazyValue::make(DeviceContext& device, DType dtype, const Shape& shape, Storage&& storage) {
  Tensor tensor;
  tensor.value_ = new LazyValue(device, dtype, shape, std::move(storage));
  return tensor;
}

void LazyValue::throw_undefined() {
  throw Error(ErrorCode::kInvalidArgument, "the tensor has no value: it was default-constructed or moved from");
}

void LazyValue::release() {
  LazyValue* unreferenced = nullptr;
  const auto drop = [&](LazyValue* value) {
    // Nobody can copy the only reference while its owner drops it, so that needs no atomic write.
    if (value->references() != 1 && value->references_.fetch_sub(1, std::memory_order_acq_rel) != 1) return;
    value->next_to_destroy_ = std::exchange(unreferenced, value);
  };
  drop(this);
  while (unreferenced != nullptr) {
    LazyValue* value = std::exchange(unreferenced, unreferenced->next_to_destroy_);
    for (Tensor& operand : value->operands) {
      if (operand.defined()) drop(std::exchange(operand.value_, nullptr));
    }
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
  origin = {origin.location};
  set_backlog({});
  storage = std::move(result);
}

}  // namespace sinter
