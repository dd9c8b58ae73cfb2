#include "tensor/tracing.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "tensor/capture.h"
#include "tensor/service.h"

namespace sinter {
namespace {

constinit thread_local Tracing* innermost = nullptr;

// The values behind some roots, operands first. `lazy_graph_mutex` is held for as long as it is used.
class Walk {
 public:
  // A tensor of the value lives at least as long as the walk.
  void add_root(const Tensor& root) {
    std::vector<std::pair<const Tensor*, std::size_t>> stack;
    const auto reach = [&](const Tensor& tensor) {
      if (!ids_.contains(&LazyValue::of(tensor))) stack.emplace_back(&tensor, 0);
    };
    reach(root);
    while (!stack.empty()) {
      auto& [tensor, next_operand] = stack.back();
      const LazyValue& value = LazyValue::of(*tensor);
      if (next_operand < value.operands.size()) {
        reach(value.operands[next_operand++]);
        continue;
      }
      ids_.emplace(&value, size());
      tensors_.push_back(tensor);
      stack.pop_back();
    }
  }

  [[nodiscard]] NodeId size() const { return static_cast<NodeId>(tensors_.size()); }
  [[nodiscard]] const Tensor& tensor(NodeId id) const { return *tensors_[id]; }
  [[nodiscard]] NodeId id(const Tensor& tensor) const { return ids_.at(&LazyValue::of(tensor)); }

 private:
  std::vector<const Tensor*> tensors_;
  absl::flat_hash_map<const LazyValue*, NodeId> ids_;
};

// The pending values that the results need, that do not depend on the call, and that something else holds too: the
// function's captures. Views and fills cost less to make again than to read, so a held view gives its source.
std::vector<Tensor> find_pending_captures(std::span<const Tensor> results) {
  struct Use {
    std::uint32_t references = 0;
    bool needed = false;
    bool held = false;
  };

  const std::lock_guard lock(lazy_graph_mutex);
  Walk walk;
  for (const Tensor& result : results) {
    if (result.defined()) walk.add_root(result);
  }
  std::vector<Use> uses(walk.size());
  for (const Tensor& result : results) {
    if (!result.defined()) continue;
    ++uses[walk.id(result)].references;
    uses[walk.id(result)].needed = true;
  }

  std::vector<Tensor> captures;
  for (NodeId id = walk.size(); id-- > 0;) {
    const LazyValue& value = LazyValue::of(walk.tensor(id));
    const bool held = !value.traced() && (uses[id].held || value.references() > uses[id].references);
    const bool is_capture = held && value.op != Op::kView && info(value.op).op_class != OpClass::kSource;
    if (is_capture && uses[id].needed) captures.push_back(walk.tensor(id));
    for (const Tensor& operand : value.operands) {
      Use& use = uses[walk.id(operand)];
      ++use.references;
      use.needed |= uses[id].needed && !is_capture;
      use.held |= held;
    }
  }
  return captures;
}

// Gives the next node of `traced`, which is that of `tensor`, its slot if it has one.
void assign_slot(const Tracing& tracing, const Tensor& tensor, Node& node, TracedGraph& traced) {
  using Kind = Tracing::Role::Kind;
  const LazyValue& value = LazyValue::of(tensor);
  const NodeId id = traced.graph.size();
  if (checks_indices(node.op)) {
    node.attributes.push_back(std::ssize(traced.checks));
    traced.checks.push_back({id, node.axis(), value.operands[0].shape()[node.axis()], node.tag, node.location});
  } else if (node.op == Op::kInput) {
    node.attributes.push_back(std::ssize(traced.inputs));
    traced.inputs.push_back({.node = id, .constant = tensor});
  } else if (node.op == Op::kScalar) {
    if (value.traced()) {
      const auto [kind, argument] = tracing.role_of(value);
      if (kind == Kind::kArgument) {
        node = {.dtype = node.dtype,
                .shape = node.shape,
                .attributes = {std::ssize(traced.inputs)},
                .location = node.location};
        traced.inputs.push_back({.node = id, .argument = argument});
        return;
      }
      (kind == Kind::kSeed ? traced.seeds : traced.counters)
          .push_back(static_cast<std::uint32_t>(traced.scalars.size()));
    }
    node.attributes.push_back(std::ssize(traced.scalars));
    traced.scalars.push_back(value.scalar_bits);
  }
}

// Fills in the graph for `traced.results`. The caller holds `lazy_graph_mutex`.
void build_graph(const Tracing& tracing, std::span<const Tensor> results, TracedGraph& traced) {
  Walk walk;
  for (const std::size_t result : traced.results) {
    walk.add_root(results[result]);
    traced.graph.outputs.push_back(walk.id(results[result]));
  }
  traced.graph.nodes.reserve(walk.size());
  for (NodeId id = 0; id < walk.size(); ++id) {
    const LazyValue& value = LazyValue::of(walk.tensor(id));
    Node node = node_of(value);
    for (const Tensor& operand : value.operands) node.operands.push_back(walk.id(operand));
    assign_slot(tracing, walk.tensor(id), node, traced);
    traced.graph.nodes.push_back(std::move(node));
  }
}

TracedFunction build_function(const Tracing& tracing, std::span<const Tensor> results) {
  using Kind = TracedFunction::Alias::Kind;
  TracedFunction function;
  absl::flat_hash_map<const LazyValue*, std::size_t> first_result;
  const std::lock_guard lock(lazy_graph_mutex);
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (!results[i].defined()) continue;
    const LazyValue& value = LazyValue::of(results[i]);
    if (!value.pending()) {
      function.aliases.push_back({.result = i, .kind = Kind::kConstant, .constant = results[i]});
    } else if (value.traced() && value.op == Op::kScalar) {
      function.aliases.push_back({.result = i, .kind = Kind::kArgument, .source = tracing.role_of(value).argument});
    } else if (const auto [first, is_new] = first_result.emplace(&value, i); !is_new) {
      function.aliases.push_back({.result = i, .kind = Kind::kEarlierResult, .source = first->second});
    } else {
      const auto graph = std::ranges::find(function.graphs, &value.device, &TracedGraph::device);
      TracedGraph& own = graph != function.graphs.end() ? *graph : function.graphs.emplace_back();
      own.device = &value.device;
      own.results.push_back(i);
    }
  }
  for (TracedGraph& graph : function.graphs) build_graph(tracing, results, graph);
  return function;
}

}  // namespace

Tracing::Tracing(std::string_view transform, Location location)
    : outer_(std::exchange(innermost, this)), transform_(transform), location_(location) {}

Tracing::~Tracing() { innermost = outer_; }

Tracing* Tracing::current() { return innermost; }

void Tracing::fail(ErrorCode code, std::string_view problem) const {
  throw Error(code, absl::StrCat(std::string(transform_), ": ", std::string(problem), at_location(location_)));
}

Tensor Tracing::stand_in(const Tensor& model, std::size_t argument) {
  if (!model.defined()) return {};
  Tensor tensor = record_source(Op::kScalar, model.dtype(), model.shape(), 0, model.device(), {.location = location_});
  // All empty tensors of one signature are the same value, so this one is a constant.
  if (tensor.size() != 0) add_stand_in(tensor, {Role::Kind::kArgument, argument});
  return tensor;
}

void Tracing::stand_in_for_generator(const Tensor& seed, const Tensor& counter) {
  add_stand_in(seed, {Role::Kind::kSeed});
  add_stand_in(counter, {Role::Kind::kCounter});
}

void Tracing::add_stand_in(const Tensor& tensor, Role role) {
  LazyValue& value = LazyValue::of(tensor);
  value.level = kCompileLevel;
  stand_ins_.push_back(tensor);
  roles_.emplace(&value, role);
}

Tracing::Role Tracing::role_of(const LazyValue& source) const {
  const auto found = roles_.find(&source);
  if (found != roles_.end()) return found->second;
  fail(ErrorCode::kTracedValue, "the function captures a tensor that belongs to another trace, and so has no value");
}

// Whatever is traced keeps a stand-in alive.
void Tracing::check_for_escapes() const {
  for (const Tensor& tensor : stand_ins_) {
    const LazyValue& value = LazyValue::of(tensor);
    if (value.references() == 1) continue;
    const auto [kind, argument] = role_of(value);
    const std::string source = kind == Role::Kind::kArgument
                                   ? absl::StrCat("tensor ", argument, " of the arguments (",
                                                  std::string(name(value.dtype)), " ", to_string(value.shape), ")")
                                   : absl::StrCat("the random draw on line ", value.origin.location.line(), " of ",
                                                  value.origin.location.file_name());
    fail(ErrorCode::kTracedValue, absl::StrCat("a tensor that depends on ", source,
                                               " escapes from the function, which later calls would not repeat; return "
                                               "it, and keep no other handle"));
  }
}

TracedFunction Tracing::finish(std::vector<Tensor> results) {
  evaluate(find_pending_captures(results));
  TracedFunction function = build_function(*this, results);
  function.draws = draws_;
  results.clear();
  check_for_escapes();
  return function;
}

}  // namespace sinter
