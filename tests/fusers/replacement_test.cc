// The built-in providers have no privileges. This is a program of its own, since the first tensor op seals the
// registry.
#include "gmock/gmock.h"
#include "tests/fusers/fakes.h"
#include "tests/fusers/fusion_check.h"

namespace sinter {
namespace {

using testing::ElementsAre;

/// Takes the name of a built-in, and is made of the same public parts, but leaves matmuls of integers to others.
class FloatMatmulProvider final : public Provider {
 public:
  [[nodiscard]] std::string name() const override { return "matmul"; }
  [[nodiscard]] std::uint32_t revision() const override { return 2; }
  [[nodiscard]] std::unique_ptr<Fuser> make_fuser(const DeviceProperties& device) const override {
    return std::make_unique<FloatMatmulFuser>(device);
  }
  [[nodiscard]] std::unique_ptr<Operation> restore(ByteView state) const override { return restore_kernels(state); }

 private:
  struct FloatMatmulFuser final : Fuser {
    explicit FloatMatmulFuser(const DeviceProperties& properties) : device(properties) {}

    Bid bid(const Auction& auction, NodeId anchor) override {
      const Node& node = auction.graph()[anchor];
      if (node.op != Op::kMatmul || !is_floating(node.dtype)) return Pass{};
      return grow_segment(auction, anchor);
    }
    std::unique_ptr<Operation> build(const Graph& graph, const Segment& segment) override {
      return generate_kernels(graph, segment, device);
    }

    const DeviceProperties& device;
  };
};

TEST(BuiltInProviders, CanBeRemovedOrReplacedUntilTheFirstTensorOp) {
  EXPECT_THAT(provider_names(), ElementsAre("elementwise", "matmul", "reduce", "reduce_broadcasted", "nhwc_relayout",
                                            "attention", "small_rows", "merged_heads"));
  const auto replacement = std::make_shared<FloatMatmulProvider>();
  EXPECT_EQ(error_from([&] { register_provider(replacement); }).code(), ErrorCode::kDuplicateProvider);
  remove_provider("matmul");
  remove_provider("reduce_broadcasted");
  register_provider(replacement);
  EXPECT_THAT(provider_names(), ElementsAre("elementwise", "reduce", "nhwc_relayout", "attention", "small_rows",
                                            "merged_heads", "matmul"));

  EXPECT_TRUE(runs_as({softmax(data({4, 9}))}, {"reduce", "reduce", "elementwise"}));
  EXPECT_TRUE(runs_as({relu(matmul(data({4, 9}), data({9, 3})))}, {"matmul"}));
  EXPECT_TRUE(runs_as({relu(matmul(data({4, 9}, i32), data({9, 3}, i32)))}, {"unfused", "elementwise"}));

  EXPECT_EQ(error_from([] { remove_provider("reduce"); }).code(), ErrorCode::kServiceRunning);
  EXPECT_EQ(error_from([] { register_provider(fake_provider({"late"})); }).code(), ErrorCode::kServiceRunning);
}

}  // namespace
}  // namespace sinter
