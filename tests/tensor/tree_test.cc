// What a transform takes and returns: containers, structs and plain values.
#include <cmath>
#include <functional>
#include <limits>

#include "gmock/gmock.h"
#include "tests/tensor/traced_functions.h"

namespace sinter::test {
namespace {

struct Layer {
  Tensor weight;
  std::optional<Tensor> bias;
  int repeats = 1;
  std::vector<Layer> inner;
};

// It has no default constructor, and private members.
class Scaled {
 public:
  Scaled(Tensor value, double scale) : value_(std::move(value)), scale_(scale) {}
  [[nodiscard]] Tensor get() const { return value_ * scale_; }

 private:
  friend struct TreeTraits<Scaled>;

  Tensor value_;
  double scale_;
};

template <int Case>
struct Incomplete {
  int first;
  Tensor tensor;
  bool last;
};

struct IncompleteClass : Incomplete<0> {
  IncompleteClass() : Incomplete() {}
};

}  // namespace
}  // namespace sinter::test

template <>
struct sinter::TreeTraits<sinter::test::Layer> {
  static auto members(auto& self) { return std::tie(self.weight, self.bias, self.repeats, self.inner); }
};
template <>
struct sinter::TreeTraits<sinter::test::Scaled> {
  static auto members(auto& self) { return std::tie(self.value_, self.scale_); }
};
template <>
struct sinter::TreeTraits<sinter::test::Incomplete<1>> {
  static auto members(auto& self) { return std::tie(self.first, self.tensor); }
};
template <>
struct sinter::TreeTraits<sinter::test::Incomplete<2>> {
  static auto members(auto& self) { return std::tie(self.tensor, self.last); }
};
template <>
struct sinter::TreeTraits<sinter::test::IncompleteClass> {
  static auto members(auto& self) { return std::tie(self.tensor); }
};

namespace sinter::test {
namespace {

using testing::ElementsAre;

// Whatever a trace would freeze, or write through, does not compile.
using Identity = Compiled<std::identity>;
static_assert(std::invocable<Identity, Layer> && std::invocable<Identity, const NamedTensors&>);
static_assert(!std::invocable<Identity, const char*> && !std::invocable<Identity, std::span<const Tensor>>);
static_assert(!Tree<std::tuple<Tensor&>> && !Tree<std::vector<int*>> && !Tree<std::function<void()>>);
static_assert(!Tree<Incomplete<0>> && !Tree<Incomplete<1>> && !Tree<Incomplete<2>> && !Tree<IncompleteClass>);
static_assert(!std::invocable<Compiled<Tensor (*)(Tensor&)>, Tensor&>);

TEST(Trees, MayBeNestedContainers) {
  using Nested = std::tuple<NamedTensors, std::pair<std::array<Tensor, 1>, std::optional<Tensor>>>;
  const auto f = compile([](Nested nested, const Tensors& more) {
    for_each_tensor(nested, [](Tensor& x) { x = twice(x); });
    return std::pair(std::move(nested), more.size());
  });
  const Nested nested{{{"b", pair_of(3, 4)}, {"a", pair_of(1, 2)}}, {{pair_of(5, 6)}, std::nullopt}};
  for (const std::size_t count : {2, 2, 0}) {
    const auto [result, size] = f(nested, Tensors(count));
    const auto& [named, rest] = result;
    EXPECT_THAT(floats(named.at("a")), ElementsAre(2, 4));
    EXPECT_THAT(floats(named.at("b")), ElementsAre(6, 8));
    EXPECT_THAT(floats(rest.first[0]), ElementsAre(10, 12));
    EXPECT_FALSE(rest.second.has_value());
    EXPECT_EQ(size, count);
  }
}

TEST(Trees, OfTheSameTensorsDifferByTheirStructure) {
  const auto same = compile(std::identity());
  const Tensor x = pair_of(1, 2);
  EXPECT_EQ(same(std::vector<Tensors>{{x}, {}})[0].size(), 1);
  EXPECT_EQ(same(std::vector<Tensors>{{}, {x}})[0].size(), 0);
  EXPECT_TRUE(same(NamedTensors{{"a", x}}).contains("a"));
  EXPECT_TRUE(same(NamedTensors{{"b", x}}).contains("b"));
  EXPECT_TRUE(same(std::optional(x)).has_value());
  EXPECT_EQ(same(Tensors{x}).size(), 1);
  EXPECT_TRUE(same(x).defined());
  EXPECT_FALSE(same(Tensor()).defined());
}

TEST(Trees, MayBeStructs) {
  std::atomic traces = 0;
  const auto f = counted(traces, [](Layer layer, const Scaled& x) {
    for (int i = 0; i < layer.repeats; ++i) layer.weight = layer.weight + x.get();
    layer.bias = layer.inner.at(0).weight;
    return std::pair(std::move(layer), Scaled(x.get(), -1));
  });
  Layer layer{.weight = pair_of(1, 2), .inner = {{.weight = pair_of(7, 8)}}};
  for (const int repeats : {1, 2, 1}) {
    layer.repeats = repeats;
    const auto [next, scaled] = f(layer, Scaled(pair_of(1, 0), 10));
    EXPECT_THAT(floats(next.weight), ElementsAre(1 + 10 * repeats, 2));
    EXPECT_THAT(floats(next.bias.value()), ElementsAre(7, 8));
    EXPECT_THAT(floats(scaled.get()), ElementsAre(-10, 0));
  }
  EXPECT_EQ(traces, 2);
}

TEST(Trees, DifferByTheBitsOfTheirPlainValues) {
  std::atomic traces = 0;
  const auto same = counted(traces, [](auto value) { return value; });
  for (int round = 0; round < 2; ++round) {
    EXPECT_FALSE(std::signbit(same(0.0)));
    EXPECT_TRUE(std::signbit(same(-0.0)));
    EXPECT_TRUE(std::isnan(same(std::numeric_limits<double>::quiet_NaN())));
    EXPECT_EQ(same(std::int64_t{0}), 0);
    for (const std::string text : {"mean", "sum"}) EXPECT_EQ(same(text), text);
    for (const DType dtype : {f16, i8}) EXPECT_EQ(same(dtype), dtype);
    for (const Shape& shape : {Shape{2, 3}, Shape{3, 2}}) EXPECT_EQ(same(shape), shape);
    for (const bool flag : {false, true}) EXPECT_THAT(same(std::vector{flag}), ElementsAre(flag));
    for (const int index : {0, 1}) EXPECT_EQ(same(Device::cuda(index)), Device::cuda(index));
  }
  EXPECT_EQ(traces, 14);
}

}  // namespace
}  // namespace sinter::test
