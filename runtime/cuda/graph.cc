// A graph is built node by node, and not by capturing a stream: during a capture, another thread's wait for the whole
// context would fail, and that thread may be the caller's.
#include "runtime/cuda/graph.h"

#include <cstddef>
#include <cstdint>
#include <vector>

#include "runtime/cuda/kernel.h"

namespace sinter::cuda {
namespace {

/// Not in `Driver`, since Sinter can do without them.
struct GraphDriver {
  Entry<GraphHandle*, unsigned> create{"cuGraphCreate"};
  Entry<GraphHandle> destroy{"cuGraphDestroy"};
  /// The new node, the graph, the nodes that it depends on and their number, and the launch.
  Entry<NodeHandle*, GraphHandle, const NodeHandle*, std::size_t, const KernelNode*> add_node{
      "cuGraphAddKernelNode_v2"};
  Entry<ExecutableHandle*, GraphHandle, std::uint64_t> instantiate{"cuGraphInstantiateWithFlags"};
  Entry<ExecutableHandle> destroy_executable{"cuGraphExecDestroy"};
  Entry<ExecutableHandle, NodeHandle, const KernelNode*> update_node{"cuGraphExecKernelNodeSetParams_v2"};
  Entry<ExecutableHandle, StreamHandle> launch{"cuGraphLaunch"};
};

const GraphDriver& graph_driver() {
  static const GraphDriver loaded;
  return loaded;
}

const ModuleKernel& kernel_of(const LaunchList::Launch& launch) {
  return static_cast<const ModuleKernel&>(*launch.kernel);
}

/// A chain of kernel nodes. The driver lets launches that are in flight outlive both an update and the executable.
class Graph final : public Recording {
 public:
  Graph(const Context& context, const StreamHandle& stream) : context_(context), stream_(stream) {
    const ContextScope scope(context_);
    api_.create(&graph_, 0);
  }
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  ~Graph() override {
    const ContextScope scope(context_);
    if (executable_ != nullptr) api_.destroy_executable.unchecked(executable_);
    api_.destroy.unchecked(graph_);
  }

  bool assign(const LaunchList& launches) override {
    const ContextScope scope(context_);
    if (executable_ == nullptr) {
      build(launches);
    } else {
      update(launches);
    }
    launches_ = launches;
    return true;
  }

  void enqueue() override {
    const ContextScope scope(context_);
    api_.launch(executable_, stream_);
  }

 private:
  void build(const LaunchList& launches) {
    nodes_.resize(launches.size());
    for (std::size_t i = 0; i < launches.size(); ++i) {
      const ModuleKernel& kernel = kernel_of(launches[i]);
      Parameters parameters = kernel.parameters(launches[i].arguments);
      const KernelNode node = kernel.node(launches[i].groups, parameters);
      if (i > 0 && !kernel.starts_early()) {
        api_.add_node(&nodes_[i], graph_, &nodes_[i - 1], 1, &node);
      } else {
        api_.add_node(&nodes_[i], graph_, nullptr, 0, &node);
        if (i > 0) add_early_edge(nodes_[i - 1], nodes_[i]);
      }
    }
    ExecutableHandle executable = nullptr;
    api_.instantiate(&executable, graph_, 0);
    executable_ = executable;
  }

  /// What a programmatic dependent launch is in a graph. It came with CUDA 12.3.
  void add_early_edge(NodeHandle from, NodeHandle to) {
    static const Entry<GraphHandle, const NodeHandle*, const NodeHandle*, const GraphEdge*, std::size_t> add_edges{
        "cuGraphAddDependencies_v2"};
    const GraphEdge edge{.from_port = GraphEdge::Port::kProgrammatic, .type = GraphEdge::Type::kProgrammatic};
    add_edges(graph_, &from, &to, &edge, 1);
  }

  void update(const LaunchList& launches) {
    for (std::size_t i = 0; i < launches.size(); ++i) {
      if (launches[i] == launches_[i]) continue;
      Parameters parameters = kernel_of(launches[i]).parameters(launches[i].arguments);
      const KernelNode node = kernel_of(launches[i]).node(launches[i].groups, parameters);
      api_.update_node(executable_, nodes_[i], &node);
    }
  }

  const GraphDriver& api_ = graph_driver();
  const Context& context_;
  const StreamHandle& stream_;
  /// Updates name its nodes, so it lasts as long as the executable.
  GraphHandle graph_ = nullptr;
  std::vector<NodeHandle> nodes_;
  ExecutableHandle executable_ = nullptr;
  /// What the executable holds.
  LaunchList launches_;
};

}  // namespace

std::unique_ptr<Recording> make_graph(const Context& context, const StreamHandle& stream) {
  return std::make_unique<Graph>(context, stream);
}

}  // namespace sinter::cuda
