#include "tensor/library_hooks.h"

#include "ir/interpreter/interpreter.h"
#include "runtime/compiler.h"
#include "runtime/device_context.h"

namespace sinter::hooks {

Tensor record_primitive(const Node& node, std::span<Tensor> operands, Device device) {
  const Origin origin{node.location};
  if (!operands.empty()) return record(node.op, node.dtype, node.shape, operands, node.attributes, origin);
  return record_source(node.op, node.dtype, node.shape, node.attributes.empty() ? 0 : node.bits(), device, origin);
}

GraphSnapshot snapshot(std::span<const Tensor> outputs) { return sinter::snapshot(outputs); }

Bytes interpret(const Tensor& x) {
  if (x.size() == 0) return {};
  const GraphSnapshot taken = sinter::snapshot({&x, 1});
  return std::move(sinter::interpret(taken.graph, taken.inputs, taken.scalars).front());
}

// The context keeps others from allocating behind its pool's back, which is just what a test of the backend must do.
Backend& backend_of(Device device) { return const_cast<Backend&>(DeviceContext::open(device).backend()); }

KernelBinary compile(const Target& target, ByteView description) { return compile_kernel(target, description); }

}  // namespace sinter::hooks
