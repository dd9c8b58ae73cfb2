// A provider that uses tensors gets an error where it would otherwise deadlock. This is a program of its own, since the
// provider must be registered before the first tensor op.
#include <functional>
#include <stdexcept>

#include "gmock/gmock.h"
#include "sinter/sinter.h"
#include "tests/fusers/fakes.h"

namespace sinter {
namespace {

using testing::AllOf;
using testing::HasSubstr;

// What the provider does besides its job.
struct Hooks {
  std::function<void()> bid = [] {};
  std::function<void()> build = [] {};
  std::function<void()> run = [] {};
  std::function<void()> host_call = [] {};
} hooks;

struct HookedOperation : FakeOperation {
  void run(RunContext& context) const override {
    hooks.run();
    context.call_on_host(hooks.host_call);
  }
};

struct HookedFuser : Fuser {
  Bid bid(const Auction& auction, NodeId anchor) override {
    if (auction.graph()[anchor].op != Op::kErf) return Pass{};
    hooks.bid();
    return Offer{.nodes = {anchor}, .outputs = {anchor}, .seconds = 0};
  }
  std::unique_ptr<Operation> build(const Graph& /*graph*/, const Segment& /*segment*/) override {
    hooks.build();
    return std::make_unique<HookedOperation>();
  }
};

struct HookedProvider : Provider {
  [[nodiscard]] std::string name() const override { return "hooked"; }
  [[nodiscard]] std::uint32_t revision() const override { return 1; }
  [[nodiscard]] std::unique_ptr<Fuser> make_fuser(const DeviceProperties& /*device*/) const override {
    return std::make_unique<HookedFuser>();
  }
  [[nodiscard]] std::unique_ptr<Operation> restore(ByteView /*state*/) const override { return nullptr; }
};

auto blames_the_provider_for(const std::string& problem) {
  return testing::Throws<Error>(AllOf(testing::Property(&Error::code, ErrorCode::kProviderFailed),
                                      testing::Property(&Error::what, AllOf(HasSubstr("hooked"), HasSubstr(problem)))));
}

class Reentry : public testing::Test {
 protected:
  static void SetUpTestSuite() {
    set_cache_dir("");
    register_provider(std::make_shared<HookedProvider>());
  }
  void TearDown() override {
    hooks = {};
    EXPECT_EQ(pending.item<float>(), 2) << "the service must still work";
  }

  // A value that the provider bids for, in a graph that has no plan yet.
  static Tensor bait() {
    static std::size_t size = 0;
    return erf(tensor(std::vector<float>(++size)));
  }
  static void compute_bait() { eval(bait()).wait(); }

  Tensor stored = tensor(1.F);
  Tensor pending = stored + 1;
  Event event = eval(stored);
  std::vector<std::function<void()>> uses = {[] { zeros({1}); },        [] { tensor(1); },
                                             [this] { -stored; },       [this] { (void)stored.item<float>(); },
                                             [this] { eval(pending); }, [this] { explain(pending); },
                                             [this] { event.wait(); },  synchronize};
};

TEST_F(Reentry, IsRefusedInRun) {
  for (const auto& use : uses) {
    hooks.run = use;
    EXPECT_THAT(compute_bait,
                blames_the_provider_for("tensors cannot be made, computed or waited for inside Operation"));
  }
}

TEST_F(Reentry, IsRefusedInAHostCall) {
  for (const auto& use : uses) {
    hooks.host_call = use;
    EXPECT_THAT(compute_bait, blames_the_provider_for("waited for inside a host call"));
  }
}

TEST_F(Reentry, IsRefusedInBuild) {
  for (const auto& use : uses) {
    hooks.build = use;
    EXPECT_THAT(compute_bait, blames_the_provider_for("waited for inside a provider, a fuser"));
  }
}

TEST_F(Reentry, InABidIsARefusal) {
  for (const auto& use : uses) {
    hooks.bid = use;
    EXPECT_THAT(testing::PrintToString(explain(bait())), HasSubstr("its bid threw: tensors cannot be made"));
  }
}

TEST_F(Reentry, WhatAHostCallThrowsNamesItsProvider) {
  hooks.host_call = [] { throw std::runtime_error("no table"); };
  EXPECT_THAT(compute_bait, blames_the_provider_for("a host call of provider 'hooked' failed: no table"));
}

}  // namespace
}  // namespace sinter
