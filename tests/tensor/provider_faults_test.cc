// A provider that throws or makes an invalid offer, as its user sees it: a right result, or an error and a second try.
#include <functional>
#include <limits>
#include <stdexcept>
#include <tuple>

#include "sinter/fusion.h"
#include "sinter/sinter.h"
#include "tests/runtime/scoped_settings.h"
#include "tests/runtime/throws.h"

namespace sinter::test {
namespace {

using testing::AllOf;
using testing::Each;
using testing::HasSubstr;

// What is wrong with the provider now.
struct Fault {
  std::string place;
  void (*raise)() = nullptr;
  std::function<void(Offer&)> spoil = [](Offer&) {};
  std::function<void(const Auction&)> ask = [](const Auction&) {};
} fault;

void pass(const char* place) {
  if (fault.place == place) fault.raise();
}

struct Thrown {
  void (*raise)();
  const char* text;
};

const std::vector<Thrown> kThrown = {{[] { throw std::runtime_error("oops"); }, "oops"},
                                     {[] { throw 42; }, "an exception"}};

class Negation final : public Operation {
 public:
  explicit Negation(std::size_t elements) : elements_(elements) {}

  void run(RunContext& context) const override {
    pass("run");
    context.call_on_host([in = context.input(0).as<int>(), out = context.output(0).as<int>(), count = elements_] {
      pass("host call");
      std::transform(in, in + count, out, std::negate());
    });
  }
  [[nodiscard]] Bytes save() const override {
    pass("save");
    return Bytes(elements_);
  }
  [[nodiscard]] std::vector<Bytes> kernels() const override {
    pass("kernels");
    return {};
  }
  [[nodiscard]] std::int64_t scratch_bytes() const override {
    pass("scratch_bytes");
    return 0;
  }

 private:
  std::size_t elements_;
};

struct NegationFuser final : Fuser {
  Bid bid(const Auction& auction, NodeId anchor) override {
    if (auction.graph()[anchor].op != Op::kNegative) return Pass{};
    pass("bid");
    fault.ask(auction);
    Offer offer{.nodes = {anchor}, .outputs = {anchor}, .seconds = 0};
    fault.spoil(offer);
    return offer;
  }
  std::unique_ptr<Operation> build(const Graph& graph, const Segment& segment) override {
    pass("build");
    return std::make_unique<Negation>(element_count(graph[segment.outputs[0]].shape));
  }
};

struct NegationProvider final : Provider {
  [[nodiscard]] std::string name() const override { return "faulty"; }
  [[nodiscard]] std::uint32_t revision() const override { return 1; }
  [[nodiscard]] std::unique_ptr<Fuser> make_fuser(const DeviceProperties& /*device*/) const override {
    return std::make_unique<NegationFuser>();
  }
  [[nodiscard]] std::unique_ptr<Operation> restore(ByteView state) const override {
    pass("restore");
    return std::make_unique<Negation>(state.size());
  }
};

struct Registration final : testing::Environment {
  void SetUp() override { register_provider(std::make_shared<NegationProvider>()); }
};

[[maybe_unused]] const testing::Environment* const kRegistration = testing::AddGlobalTestEnvironment(new Registration);

class ProviderFaults : public testing::Test {
 protected:
  ~ProviderFaults() override { fault = {}; }

  // Of a size that has no plan yet.
  static Tensor sevens() {
    static std::int64_t size = 1;
    ++size;
    return tensor(std::vector<int>(size, 7), {size}, Device::cpu());
  }
  static std::vector<int> read(const Tensor& x) { return x.to_vector<int>(); }
  static std::string explained(const Tensor& x) { return testing::PrintToString(explain(x)); }
  static void expect_lost_bid(const std::string& reason) {
    const Tensor y = -sevens();
    EXPECT_THAT(explained(y), HasSubstr(reason));
    EXPECT_THAT(read(y), Each(-7));
  }
  static auto blames_it_for(const Thrown& thrown) {
    return fails(ErrorCode::kProviderFailed, AllOf(HasSubstr("faulty"), HasSubstr(thrown.text)));
  }

  ScopedCacheDir folder_;
};

TEST_F(ProviderFaults, WithNoFaultTheProviderComputesItsOp) {
  const Tensor y = -sevens();
  EXPECT_EQ(explain(y).segments.at(0).provider, "faulty");
  EXPECT_THAT(read(y), Each(-7));
}

TEST_F(ProviderFaults, ABidThatThrowsLeavesTheOpToAnotherProvider) {
  for (const Thrown& thrown : kThrown) {
    fault = {"bid", thrown.raise};
    expect_lost_bid(std::string("its bid threw: ") + thrown.text);
  }
}

TEST_F(ProviderFaults, SoDoesAQuestionAboutANodeThatIsNotThere) {
  static constexpr NodeId kFar = 1 << 30;
  const std::vector<std::function<void(const Auction&)>> questions = {
      [](const Auction& auction) { std::ignore = auction.users(kFar); },
      [](const Auction& auction) { std::ignore = auction.is_open(kFar); },
      [](const Auction& auction) { std::ignore = auction.is_demanded(kFar); },
      [](const Auction& auction) { std::ignore = auction.waits_for({&kFar, 1}, {}); },
      [](const Auction& auction) { std::ignore = auction.waits_for({}, {&kFar, 1}); },
      [](const Auction& auction) { grow_segment(auction, kFar); },
      [](const Auction& auction) { grow_attention(auction, kFar); },
  };
  for (std::size_t i = 0; i < questions.size(); ++i) {
    fault.ask = questions[i];
    SCOPED_TRACE(i);
    expect_lost_bid("there is no node 1073741824");
  }
}

TEST_F(ProviderFaults, SoDoesAnInvalidOffer) {
  const std::vector<std::function<void(Offer&)>> spoilers = {
      [](Offer& offer) { offer.nodes = {}; },
      [](Offer& offer) { offer.outputs = {}; },
      [](Offer& offer) { offer.nodes.push_back(1'000'000); },
      [](Offer& offer) { offer.outputs = {1'000'000}; },
      [](Offer& offer) { offer.nodes.push_back(0); },  // The input.
      [](Offer& offer) { offer.seconds = -1; },
      [](Offer& offer) { offer.seconds = std::numeric_limits<double>::quiet_NaN(); },
      [](Offer& offer) { offer = {offer.nodes, offer.outputs, /*efficiency=*/0}; },
  };
  for (std::size_t i = 0; i < spoilers.size(); ++i) {
    fault.spoil = spoilers[i];
    SCOPED_TRACE(i);
    expect_lost_bid("its offer is not valid");
  }
}

TEST_F(ProviderFaults, WhatIsThrownBeforeTheWorkStartsLeavesTheTensorPending) {
  for (const char* place : {"build", "scratch_bytes", "kernels", "run"}) {
    for (const Thrown& thrown : kThrown) {
      fault = {place, thrown.raise};
      const Tensor y = -sevens();
      const Tensor unfused = -sevens();
      EXPECT_THAT([&] { read(y); }, blames_it_for(thrown)) << place;
      EXPECT_THAT([&] { eval(unfused); }, blames_it_for(thrown)) << place;
      {
        const FusionScope without_providers(false);
        EXPECT_THAT(read(unfused), Each(-7)) << place;
      }
      fault = {};
      EXPECT_THAT(read(y), Each(-7)) << place;
    }
  }
}

TEST_F(ProviderFaults, AMovedArgumentSurvivesAStepThatThrowsBeforeItIsOverwritten) {
  const auto step = compile([](const Tensor& x) { return std::pair(-x, x * 2); });
  for (const Thrown& thrown : kThrown) {
    std::vector<Tensor> x = {sevens()};
    fault = {"run", thrown.raise};
    EXPECT_THAT([&] { step(std::move(x[0])); }, blames_it_for(thrown));
    fault = {};
    EXPECT_THAT(read(x[0]), Each(7));
    const std::int64_t before = stats().live_bytes;
    reset_peak_bytes();
    const auto [negated, doubled] = step(std::move(x[0]));
    EXPECT_EQ(stats().peak_bytes - before, 256) << "one of the results must take the argument's memory";
    EXPECT_THAT(read(negated), Each(-7));
    EXPECT_THAT(read(doubled), Each(14));
  }
}

TEST_F(ProviderFaults, AHostCallThatThrowsFailsOnlyItsOwnRun) {
  for (const Thrown& thrown : kThrown) {
    const Tensor x = sevens();
    const Tensor y = -x;
    fault = {"host call", thrown.raise};
    EXPECT_THAT([&] { eval(y).wait(); }, blames_it_for(thrown));
    fault = {};
    EXPECT_THAT([&] { read(y + x); }, blames_it_for(thrown));
    EXPECT_THAT(read(-x), Each(-7));
  }
}

TEST_F(ProviderFaults, APlanThatCannotBeSavedOrRestoredIsMadeAgain) {
  const ScopedLimits only_on_disk({.cached_plans = 0});
  const auto is_built = [](const Tensor& x) {
    const std::int64_t before = stats().plans_built;
    EXPECT_THAT(read(-x), Each(-7));
    return stats().plans_built > before;
  };
  for (const Thrown& thrown : kThrown) {
    const Tensor x = sevens();
    fault = {"save", thrown.raise};
    EXPECT_TRUE(is_built(x));
    fault = {};
    EXPECT_TRUE(is_built(x));
    EXPECT_FALSE(is_built(x));
    fault = {"restore", thrown.raise};
    EXPECT_TRUE(is_built(x));
  }
}

}  // namespace
}  // namespace sinter::test
