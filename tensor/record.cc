#include "tensor/record.h"

#include <algorithm>

#include "ir/view.h"
#include "passes/calls.h"
#include "runtime/provider_scope.h"
#include "sinter/settings.h"
#include "tensor/budget.h"
#include "tensor/capture.h"
#include "tensor/planning.h"

namespace sinter {
namespace {

// A value that is complete if it has no elements.
Tensor start_value(Device device, DType dtype, Shape shape) {
  ProviderScope::check_outside();
  DeviceContext& context = DeviceContext::open(device);
  start_service();
  return LazyValue::make(context, dtype, std::move(shape));
}

void define(LazyValue& value, Op op, const Origin& origin) {
  value.op = op;
  value.origin = origin;
  value.strict = current_numerics().strict;
}

// Skips a pending view under a new one. If what is left only reshapes a complete value, it shares that value's buffer.
void shorten_view(LazyValue& value) {
  // A broadcast or a slice of a complete value, such as a bias, is neither case, and that can be told without the lock.
  const LazyValue& operand = LazyValue::of(value.operands[0]);
  const bool is_complete = !operand.traced() && operand.backlog().ops == 0;
  if (is_complete && element_count(value.shape) != element_count(operand.shape)) return;

  View view = value.view();
  const std::lock_guard lock(lazy_graph_mutex);
  if (LazyValue& inner = LazyValue::of(value.operands[0]); inner.op == Op::kView) {
    if (std::optional<View> composed = compose(view, inner.view())) {
      view = std::move(*composed);
      value.attributes = view_attributes(view);
      // A view that nothing else refers to is about to be dropped, and can hand over its operand.
      Tensor& source = inner.operands[0];
      value.operands[0] = inner.references() == 1 ? std::move(source) : Tensor(source);
    }
  }
  const LazyValue& source = LazyValue::of(value.operands[0]);
  if (source.pending() || !is_reshape(view, element_count(source.shape))) return;
  std::vector<Tensor> dropped;
  value.complete(source.storage, dropped);
}

[[gnu::always_inline]] inline Tensor record_op(Op op, DType dtype, Shape&& shape, std::span<Tensor> operands,
                                               Attributes&& attributes, const Origin& origin, bool enforces_budget) {
  ProviderScope::check_outside();
  Tensor result = LazyValue::make(LazyValue::of(operands.front()).device, dtype, std::move(shape));
  LazyValue& value = LazyValue::of(result);
  if (element_count(value.shape) == 0) return result;
  define(value, op, origin);
  value.attributes = std::move(attributes);
  for (Tensor& operand : operands) {
    value.level = std::max(value.level, LazyValue::of(operand).level);
    value.operands.push_back(std::move(operand));
  }

  if (op == Op::kView) shorten_view(value);
  if (value.pending() && !value.traced() && charge_to_budget(value) && enforces_budget) enforce_budget(result);
  return result;
}

}  // namespace

Tensor record(Op op, DType dtype, Shape shape, std::span<Tensor> operands, Attributes attributes,
              const Origin& origin) {
  return record_op(op, dtype, std::move(shape), operands, std::move(attributes), origin, true);
}

Tensor record_unbudgeted(Op op, DType dtype, Shape shape, std::span<Tensor> operands, Attributes attributes,
                         const Origin& origin) {
  return record_op(op, dtype, std::move(shape), operands, std::move(attributes), origin, false);
}

Tensor record_source(Op op, DType dtype, Shape shape, std::uint64_t bits, Device device, const Origin& origin) {
  Tensor result = start_value(device, dtype, std::move(shape));
  LazyValue& value = LazyValue::of(result);
  if (element_count(value.shape) == 0) return result;
  define(value, op, origin);
  if (op == Op::kConstant) value.attributes = {static_cast<std::int64_t>(bits)};
  if (op == Op::kScalar) value.scalar_bits = bits;
  value.set_backlog({.ops = 1});
  return result;
}

Tensor upload(ByteView data, DType dtype, Shape shape, Device device) {
  Tensor result = start_value(device, dtype, std::move(shape));
  LazyValue& value = LazyValue::of(result);
  if (!data.empty()) value.storage = value.device.default_stream().upload(data);
  return result;
}

Tensor wrap(std::shared_ptr<Buffer> buffer, DType dtype, Shape shape, Device device) {
  Tensor result = start_value(device, dtype, std::move(shape));
  LazyValue& value = LazyValue::of(result);
  value.storage = value.device.default_stream().borrow(std::move(buffer));
  return result;
}

GraphSnapshot snapshot(std::span<const Tensor> outputs) {
  std::vector<LazyValue*> roots;
  for (const Tensor& output : outputs) {
    roots.push_back(&LazyValue::of(output));
    if (output.device() != outputs.front().device()) {
      throw Error(ErrorCode::kDeviceMismatch, "snapshot: the tensors are on several devices");
    }
  }
  std::unique_lock lock(lazy_graph_mutex);
  const Capture capture(roots);
  const OwnedArguments arguments = capture.owned_arguments();
  GraphSnapshot result{.graph = capture.graph(), .scalars = arguments.scalars};
  lock.unlock();

  result.graph.outputs.resize(outputs.size());
  settle_calls(result.graph, [](NodeId) { return false; });
  for (const Storage& input : arguments.inputs) {
    Bytes& bytes = result.inputs.emplace_back(static_cast<std::size_t>(input.buffer->bytes()));
    roots.front()->device.default_stream().download(bytes, input);
  }
  return result;
}

}  // namespace sinter
