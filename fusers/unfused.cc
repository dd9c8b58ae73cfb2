#include "fusers/unfused.h"

#include "fusers/segment.h"
#include "sinter/fusion.h"

namespace sinter {
namespace {

class UnfusedFuser final : public Fuser {
 public:
  explicit UnfusedFuser(const DeviceProperties& device) : device_(device) {}

  Bid bid(const Auction& /*auction*/, NodeId /*anchor*/) override { return Pass{}; }
  std::unique_ptr<Operation> build(const Graph& graph, const Segment& segment) override {
    const Node& node = graph[segment.outputs.front()];
    if (node.op == Op::kCall) {
      throw Error(ErrorCode::kUnsupported, "no kernel on " + device_.name + " takes " + std::string(node.tag));
    }
    if (!device_.runs_generated_kernels) {
      const DType dtype = declared_dtype(graph, node);
      throw Error(ErrorCode::kUnsupported, "the backend \"" + device_.backend + "\" declares " +
                                               std::string(info(node.op).name) + " in " + std::string(name(dtype)) +
                                               ", but no kernel or provider takes it with a result of shape " +
                                               to_string(node.shape));
    }
    return generate_kernels(graph, segment, device_);
  }
  std::unique_ptr<Operation> build_variant(const Graph& graph, const Segment& segment, int variant) override {
    return generate_variant(graph, segment, device_, variant);
  }

 private:
  const DeviceProperties& device_;
};

class UnfusedProvider final : public Provider {
 public:
  [[nodiscard]] std::string name() const override { return std::string(kUnfusedProvider); }
  [[nodiscard]] std::uint32_t revision() const override { return 1; }
  [[nodiscard]] std::unique_ptr<Fuser> make_fuser(const DeviceProperties& device) const override {
    return std::make_unique<UnfusedFuser>(device);
  }
  [[nodiscard]] std::unique_ptr<Operation> restore(ByteView state) const override { return restore_kernels(state); }
};

}  // namespace

std::shared_ptr<const Provider> unfused_provider() { return std::make_shared<UnfusedProvider>(); }

}  // namespace sinter
