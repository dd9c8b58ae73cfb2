// The part of the lazy graph that some tensors wait for, numbered as an SSA graph.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "passes/planner.h"
#include "tensor/lazy_value.h"
#include "tensor/owned_arguments.h"

namespace sinter {

/// The value as a node, less what depends on the graph: its operands, its slot, and whether it is held or dead.
Node node_of(const LazyValue& value);

using Roots = absl::InlinedVector<LazyValue*, 4>;

/// The pending values among `tensors` that are on the same device as the first. The caller holds `lazy_graph_mutex`.
Roots pending_on_one_device(std::span<const Tensor> tensors);

/// It refers to the values without owning them, so `lazy_graph_mutex` must be held for as long as it is used. Replaying
/// a plan needs only `key`, `arguments` and `commit`: no `Graph` is made.
class Capture {
 public:
  /// `roots` are on one device and have elements. They become the first outputs. Any further outputs are values that an
  /// earlier plan fused away and that will outlive this one too: storing them now is what keeps a loop from growing a
  /// chain.
  explicit Capture(std::span<LazyValue* const> roots);

  /// All that the planner may read of `graph()` and of `options`. Scalars' values and source locations are left out.
  [[nodiscard]] Bytes key(PlanOptions options) const;
  [[nodiscard]] Graph graph() const;
  /// Its buffers refer to those of the values.
  [[nodiscard]] RunArguments arguments() const;
  /// The same, for use once the lock is released.
  [[nodiscard]] OwnedArguments owned_arguments() const;
  /// The value of a node of `graph()`.
  [[nodiscard]] Tensor tensor(NodeId id) const { return entries_[id].value->handle(); }
  /// The exact number of pending ops, and the bytes that only they keep alive.
  [[nodiscard]] Backlog backlog() const { return backlog_; }

  /// The result of `plan` that holds the first root, if `destination` can take its place: no other output needs it, and
  /// the run reads none of that memory.
  [[nodiscard]] GivenResult place_root(const Plan& plan, const std::shared_ptr<Buffer>& destination) const;

  /// Completes what a run of `plan` has delivered. The operands that this frees move to `dropped`.
  void commit(const Plan& plan, std::vector<Storage> delivered, std::vector<Tensor>& dropped) const;

 private:
  /// Small graphs are where the host's time shows, so they need no allocation.
  static constexpr std::size_t kUsualSize = 64;

  struct Entry {
    LazyValue* value = nullptr;
    /// The references to it that are operands of captured values.
    std::uint32_t inner_references = 0;
    std::uint32_t slot = 0;
    bool output = false;
    /// Something outside the graph refers to it, directly or through views.
    bool referred = false;
    /// It can still be reached once the outputs have dropped their operands.
    bool survives = false;
    bool held = false;
    bool dead = false;
  };

  void walk(std::span<LazyValue* const> roots);
  void trace_outside_references();
  void assign_slots();
  void judge_buffer(std::span<const NodeId> owners);

  /// Operands first.
  absl::InlinedVector<Entry, kUsualSize> entries_;
  absl::InlinedVector<NodeId, 4> outputs_;
  /// The first node of each input slot.
  absl::InlinedVector<NodeId, kUsualSize> inputs_;
  Backlog backlog_;
};

}  // namespace sinter
