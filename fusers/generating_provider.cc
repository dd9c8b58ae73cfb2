#include "fusers/generating_provider.h"

#include <utility>

namespace sinter {
namespace {

class GeneratingFuser final : public Fuser {
 public:
  GeneratingFuser(BidFunction bid, Round round, GenerateFunction generate, const DeviceProperties& device)
      : bid_(bid), round_(round), generate_(generate), device_(device) {}

  [[nodiscard]] bool bids_in(Round round) const override { return round == round_ && device_.runs_generated_kernels; }
  Bid bid(const Auction& auction, NodeId anchor) override { return bid_(auction, anchor); }
  std::unique_ptr<Operation> build(const Graph& graph, const Segment& segment) override {
    return generate_(graph, segment, device_, 0);
  }
  std::unique_ptr<Operation> build_variant(const Graph& graph, const Segment& segment, int variant) override {
    return generate_(graph, segment, device_, variant);
  }
  [[nodiscard]] Bytes packing_key(const Operation& operation) const override {
    return kernels_packing_key(operation, device_);
  }
  std::unique_ptr<Operation> pack(const Segment& whole, std::span<const PackMember> members) override {
    return pack_kernels(whole, members, device_);
  }

 private:
  BidFunction bid_;
  Round round_;
  GenerateFunction generate_;
  const DeviceProperties& device_;
};

class GeneratingProvider final : public Provider {
 public:
  GeneratingProvider(std::string name, BidFunction bid, Round round, GenerateFunction generate)
      : name_(std::move(name)), bid_(bid), round_(round), generate_(generate) {}

  [[nodiscard]] std::string name() const override { return name_; }
  // The library's build is in every plan's key, so a change to these providers needs no new revision.
  [[nodiscard]] std::uint32_t revision() const override { return 1; }
  [[nodiscard]] std::unique_ptr<Fuser> make_fuser(const DeviceProperties& device) const override {
    return std::make_unique<GeneratingFuser>(bid_, round_, generate_, device);
  }
  [[nodiscard]] std::unique_ptr<Operation> restore(ByteView state) const override { return restore_kernels(state); }

 private:
  std::string name_;
  BidFunction bid_;
  Round round_;
  GenerateFunction generate_;
};

}  // namespace

std::shared_ptr<const Provider> make_generating_provider(std::string name, BidFunction bid, Round round,
                                                         GenerateFunction generate) {
  return std::make_shared<GeneratingProvider>(std::move(name), bid, round, generate);
}

}  // namespace sinter
