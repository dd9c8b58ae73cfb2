#include "tensor/capture.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "ir/archive.h"

namespace sinter {
namespace {

// Views and fills cost less to make again than to store, and a broadcast may be far too large to store.
bool is_worth_storing(const LazyValue& value) {
  return value.op != Op::kView && info(value.op).op_class != OpClass::kSource;
}

bool has_slot(Op op) { return op == Op::kInput || op == Op::kScalar || checks_indices(op); }

}  // namespace

Node node_of(const LazyValue& value) {
  return {.op = value.op,
          .dtype = value.dtype,
          .shape = value.shape,
          .attributes = value.attributes,
          .strict = value.strict,
          .rounded = value.rounded,
          .repetition = value.origin.repetition,
          .tag = value.origin.tag,
          .location = value.origin.location};
}

Roots pending_on_one_device(std::span<const Tensor> tensors) {
  Roots roots;
  for (const Tensor& tensor : tensors) {
    LazyValue& value = LazyValue::of(tensor);
    if (value.pending() && (roots.empty() || &value.device == &roots.front()->device)) roots.push_back(&value);
  }
  return roots;
}

Capture::Capture(std::span<LazyValue* const> roots) {
  if (std::ranges::any_of(roots, &LazyValue::traced)) throw Error(ErrorCode::kTracedValue, kTracedValueProblem);
  walk(roots);
  trace_outside_references();
  assign_slots();
}

void Capture::walk(std::span<LazyValue* const> roots) {
  using Frame = std::pair<LazyValue*, std::size_t>;  // A value, and the next of its operands.
  absl::InlinedVector<Frame, kUsualSize> stack;

  const std::uint64_t this_walk = ++walks_made;
  const auto number = [&](LazyValue& value) {
    for (const Tensor& operand : value.operands) ++entries_[LazyValue::of(operand).id].inner_references;
    value.id = static_cast<NodeId>(entries_.size());
    entries_.emplace_back().value = &value;
  };
  const auto reach = [&](LazyValue& value) {
    if (std::exchange(value.walk, this_walk) == this_walk) return;
    if (value.operands.empty()) {
      number(value);
    } else {
      for (const Tensor& operand : value.operands) __builtin_prefetch(&LazyValue::of(operand));
      stack.emplace_back(&value, 0);
    }
  };
  outputs_.reserve(roots.size());
  for (LazyValue* root : roots) {
    reach(*root);
    while (!stack.empty()) {
      auto& [value, next_operand] = stack.back();
      if (next_operand < value->operands.size()) {
        reach(LazyValue::of(value->operands[next_operand++]));
      } else {
        number(*value);
        stack.pop_back();
      }
    }
    entries_[root->id].output = true;
    outputs_.push_back(root->id);
  }
}

// Other threads may drop handles meanwhile, which errs on the safe side. They cannot gain one to a value that has none.
void Capture::trace_outside_references() {
  for (auto id = static_cast<NodeId>(entries_.size()); id-- > 0;) {
    Entry& entry = entries_[id];
    const LazyValue& value = *entry.value;
    entry.referred |= value.references() > entry.inner_references;
    entry.survives |= entry.referred;
    if (!value.pending()) continue;
    ++backlog_.ops;

    if (value.fused_away && entry.survives && !entry.output) {
      entry.output = true;
      outputs_.push_back(id);
    }
    if (entry.output || !entry.survives) continue;
    entry.held = entry.referred && is_worth_storing(value);
    for (const Tensor& tensor : value.operands) {
      Entry& operand = entries_[LazyValue::of(tensor).id];
      operand.survives = true;
      operand.referred |= entry.referred && value.op == Op::kView;
    }
  }
}

void Capture::assign_slots() {
  std::uint32_t scalars = 0;
  std::uint32_t checks = 0;
  absl::flat_hash_map<const Buffer*, std::vector<NodeId>> shared_buffers;
  for (NodeId id = 0; id < entries_.size(); ++id) {
    Entry& entry = entries_[id];
    const LazyValue& value = *entry.value;
    if (value.op == Op::kScalar) entry.slot = scalars++;
    if (checks_indices(value.op)) entry.slot = checks++;
    if (value.pending()) continue;

    entry.slot = static_cast<std::uint32_t>(inputs_.size());
    if (value.storage.buffer.use_count() == 1) {
      judge_buffer(std::span(&id, 1));
    } else {
      std::vector<NodeId>& owners = shared_buffers[value.storage.buffer.get()];
      const auto alias =
          std::ranges::find(owners, value.dtype, [&](NodeId owner) { return entries_[owner].value->dtype; });
      if (alias != owners.end()) entry.slot = entries_[*alias].slot;
      owners.push_back(id);
    }
    if (entry.slot == inputs_.size()) inputs_.push_back(id);
  }
  for (const auto& [buffer, owners] : shared_buffers) judge_buffer(owners);
}

// `owners` are all the captured values that have one buffer.
void Capture::judge_buffer(std::span<const NodeId> owners) {
  const Entry& first = entries_[owners.front()];
  const std::shared_ptr<Buffer>& buffer = first.value->storage.buffer;
  if (buffer.use_count() != std::ssize(owners)) return;
  bool referred = false;
  bool dead = !buffer->borrowed();
  for (const NodeId id : owners) {
    referred |= entries_[id].referred;
    // Under two dtypes it has two slots, and a plan would not know that writing one changes the other.
    dead &= !entries_[id].survives && entries_[id].slot == first.slot;
  }
  for (const NodeId id : owners) entries_[id].dead = dead;
  if (!referred) backlog_.bytes += static_cast<double>(buffer->bytes());
}

Bytes Capture::key(PlanOptions options) const {
  const auto [fuse, optional_kernels] = options;  // A new option fails to compile here until it is part of the key.
  ArchiveWriter write;
  write(fuse, optional_kernels, outputs_);
  // Every replay makes a key, so it leaves out what the op or the node before implies.
  std::string_view tag;
  for (const Entry& entry : entries_) {
    const LazyValue& value = *entry.value;
    const bool retags = value.origin.tag != tag;
    unsigned flags = 0;
    const bool repeats = value.origin.repetition != 0;
    for (const bool flag : {value.strict, value.rounded, entry.held, entry.dead, retags, repeats}) {
      flags = (2 * flags) + (flag ? 1 : 0);
    }
    write(value.op, value.dtype, flags);
    if (retags) write(tag = value.origin.tag);
    if (repeats) write(value.origin.repetition);
    if (!value.pending()) {
      write(value.shape, entry.slot);
    } else if (info(value.op).op_class != OpClass::kElementwise) {
      write(value.shape, value.attributes, value.operands.size());
    }
    for (const Tensor& operand : value.operands) write(LazyValue::of(operand).id);
  }
  return write.take();
}

Graph Capture::graph() const {
  Graph graph{.outputs = {outputs_.begin(), outputs_.end()}};
  graph.nodes.reserve(entries_.size());
  for (const Entry& entry : entries_) {
    const LazyValue& value = *entry.value;
    Node node = node_of(value);
    node.held = entry.held;
    node.dead = entry.dead;
    for (const Tensor& operand : value.operands) node.operands.push_back(LazyValue::of(operand).id);
    if (has_slot(value.op)) node.attributes.push_back(entry.slot);
    graph.nodes.push_back(std::move(node));
  }
  return graph;
}

RunArguments Capture::arguments() const {
  RunArguments arguments;
  arguments.buffers.reserve(inputs_.size());
  for (const NodeId id : inputs_) arguments.buffers.emplace_back(entries_[id].value->storage.buffer);
  for (NodeId id = 0; id < entries_.size(); ++id) {
    LazyValue& value = *entries_[id].value;
    if (value.op == Op::kScalar) {
      arguments.scalars.push_back(value.scalar_bits);
    } else if (checks_indices(value.op)) {
      const auto axis = static_cast<int>(value.attributes[0]);
      arguments.checks.push_back({id, axis, value.operands[0].shape()[axis], value.origin.tag, value.origin.location});
    } else if (!value.pending() && value.is_in_doubt()) {
      arguments.inputs.emplace_back(id, value.storage.outcome);
    }
  }
  return arguments;
}

OwnedArguments Capture::owned_arguments() const {
  RunArguments bound = arguments();
  OwnedArguments owned{.scalars = std::move(bound.scalars), .checks = std::move(bound.checks)};
  owned.inputs.reserve(inputs_.size());
  for (const NodeId id : inputs_) owned.inputs.push_back(entries_[id].value->storage);
  return owned;
}

GivenResult Capture::place_root(const Plan& plan, const std::shared_ptr<Buffer>& destination) const {
  const auto is_read = [&](NodeId input) {
    return entries_[input].value->storage.buffer->overlaps(destination->address(), destination->bytes());
  };
  const Delivery& root = *std::ranges::find(plan.deliveries, outputs_.front(), &Delivery::node);
  const auto shares_it = [&](const Delivery& other) {
    return other.place == root.place && other.node != root.node && entries_[other.node].output;
  };
  if (root.place.kind != Place::Kind::kResult || std::ranges::any_of(inputs_, is_read) ||
      std::ranges::any_of(plan.deliveries, shares_it)) {
    return {};
  }
  return {static_cast<std::size_t>(root.place.index), destination};
}

void Capture::commit(const Plan& plan, std::vector<Storage> delivered, std::vector<Tensor>& dropped) const {
  for (const Entry& entry : entries_) entry.value->fused_away |= entry.held;
  for (const NodeId id : plan.rounded) entries_[id].value->rounded = true;
  for (std::size_t i = 0; i < delivered.size(); ++i) {
    const auto& [node, place] = plan.deliveries[i];
    const Entry& entry = entries_[node];
    // A held value cannot live in a destination, which the caller is free to overwrite. It stays pending.
    if (!entry.output && place.kind == Place::Kind::kResult && delivered[i].buffer->borrowed()) continue;
    if (entry.value->pending()) entry.value->complete(std::move(delivered[i]), dropped);
  }
}

}  // namespace sinter
