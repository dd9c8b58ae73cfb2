#include "fusers/registered/kernel_provider.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "fusers/registered/kernel_step.h"
#include "fusers/segment.h"
#include "ir/named_call.h"

namespace sinter {
namespace {

class KernelFuser final : public Fuser {
 public:
  explicit KernelFuser(Matcher matcher) : matcher_(std::move(matcher)) {}

  [[nodiscard]] bool bids_in(Round round) const override { return round == Round::kSegments && !matcher_.empty(); }

  Bid bid(const Auction& auction, NodeId anchor) override {
    const Graph& graph = auction.graph();
    // Its users may yet read it in place.
    if (is_view_or_fill(graph[anchor]) && !auction.is_demanded(anchor)) return Pass{};
    const auto can_absorb = [&](NodeId view) {
      const auto reads_it = [&](NodeId other) {
        return graph[other].op == Op::kView && graph[other].operands[0] == view;
      };
      return auction.is_open(view) && !graph[view].copy && std::ranges::none_of(graph[anchor].operands, reads_it);
    };
    const auto [best, objections, others] = matcher_.match(graph, anchor, can_absorb);
    if (best.kernel == nullptr) return objections.empty() ? Bid(Pass{}) : Refusal{absl::StrJoin(objections, "; ")};

    Offer offer{.outputs = {anchor}, .seconds = best.seconds};
    if (graph[anchor].op == Op::kCall) offer.outputs = open_outputs(auction, anchor);
    offer.nodes = offer.outputs;
    for (std::size_t i = 0; i < graph[anchor].operands.size(); ++i) {
      if (graph[anchor].operands[i] != best.sources[i]) offer.nodes.push_back(graph[anchor].operands[i]);
    }
    return offer;
  }

  std::unique_ptr<Operation> build(const Graph& graph, const Segment& segment) override {
    const Matches matches = match(graph, segment);
    if (matches.best.kernel == nullptr || !reads_inputs(matches.best, segment)) {
      throw Error(ErrorCode::kProviderFailed, "a kernel has changed its answer about a call");
    }
    return make_kernel_step(graph, segment, matches);
  }

  // The other kernels that can read the same buffers.
  std::unique_ptr<Operation> build_variant(const Graph& graph, const Segment& segment, int variant) override {
    Matches matches = match(graph, segment);
    for (Match& other : matches.others) {
      if (reads_inputs(other, segment) && --variant == 0) return make_kernel_step(graph, segment, {std::move(other)});
    }
    return nullptr;
  }

 private:
  [[nodiscard]] Matches match(const Graph& graph, const Segment& segment) const {
    return matcher_.match(graph, segment.outputs.front(), [&](NodeId view) { return is_among(segment.nodes, view); });
  }

  static bool reads_inputs(const Match& match, const Segment& segment) {
    return std::ranges::all_of(match.sources, [&](NodeId source) { return is_among(segment.inputs, source); });
  }

  // One node for each output of the anchor's call that is still to be computed.
  static std::vector<NodeId> open_outputs(const Auction& auction, NodeId anchor) {
    const Graph& graph = auction.graph();
    std::vector<NodeId> outputs = {anchor};
    if (named_call(graph[anchor]).outputs.size() == 1) return outputs;
    for (const NodeId user : auction.users(graph[anchor].operands[0])) {
      if (!auction.is_open(user) || !same_call(graph[user], graph[anchor])) continue;
      const auto is_like = [&](NodeId id) { return output_number(graph[id]) == output_number(graph[user]); };
      if (std::ranges::none_of(outputs, is_like)) outputs.push_back(user);
    }
    return outputs;
  }

  Matcher matcher_;
};

class KernelProvider final : public Provider {
 public:
  KernelProvider(const KernelRegistry& registry, bool optional_kernels)
      : registry_(&registry), optional_kernels_(optional_kernels) {}

  [[nodiscard]] std::string name() const override { return std::string(kKernelProvider); }
  [[nodiscard]] std::uint32_t revision() const override { return 1; }
  [[nodiscard]] std::unique_ptr<Fuser> make_fuser(const DeviceProperties& device) const override {
    return std::make_unique<KernelFuser>(Matcher(*registry_, device, optional_kernels_));
  }
  [[nodiscard]] std::unique_ptr<Operation> restore(ByteView state) const override {
    return restore_kernel_step(*registry_, state);
  }

 private:
  const KernelRegistry* registry_;
  bool optional_kernels_;
};

}  // namespace

std::shared_ptr<const Provider> make_kernel_provider(const KernelRegistry& registry, bool optional_kernels) {
  return std::make_shared<KernelProvider>(registry, optional_kernels);
}

}  // namespace sinter
