#include "tensor/lazy_value.h"

#include <new>

namespace sinter {
namespace {

// Room for the graph of a large model, in about a megabyte. The allocator's own cache for a thread holds only a few
// blocks of one size, and beyond those it takes longer than all the rest of recording an op.
constexpr int kMostSpareBlocks = 4096;

// The memory of dropped values. It has no destructor, since tensors may be dropped after the thread's variables are.
struct SpareBlocks {
  struct Block {
    Block* next;
  };

  Block* first = nullptr;
  int room = 0;
  bool opened = false;
};

constinit thread_local SpareBlocks spare_blocks;

// Lets the thread keep blocks until it ends.
struct SpareBlocksLease {
  SpareBlocksLease() { spare_blocks = {.room = kMostSpareBlocks, .opened = true}; }
  ~SpareBlocksLease() {
    SpareBlocks& spare = spare_blocks;
    while (spare.first != nullptr) ::operator delete(std::exchange(spare.first, spare.first->next));
    spare.room = 0;
  }
  SpareBlocksLease(const SpareBlocksLease&) = delete;
  SpareBlocksLease& operator=(const SpareBlocksLease&) = delete;
};

}  // namespace

void* LazyValue::operator new(std::size_t size) {
  SpareBlocks& spare = spare_blocks;
  if (spare.first == nullptr) return ::operator new(size);
  ++spare.room;
  return std::exchange(spare.first, spare.first->next);
}

void LazyValue::operator delete(void* memory) {
  SpareBlocks& spare = spare_blocks;
  if (spare.room > 0) {
    --spare.room;
    spare.first = new (memory) SpareBlocks::Block{spare.first};
    return;
  }
  ::operator delete(memory);
  if (!spare.opened) {
    thread_local const SpareBlocksLease lease;
  }
}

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
  origin.tag = {};
  set_backlog({});
  storage = std::move(result);
}

}  // namespace sinter
