// What ops record: dtypes, shapes and the structure of the graph. Nothing here is evaluated.
#include <algorithm>
#include <cstdint>
#include <string>
#include <type_traits>
#include <vector>

#include "gtest/gtest.h"
#include "sinter/sinter.h"
#include "tensor/record.h"
#include "tests/support/inputs.h"

namespace sinter {
namespace {

Tensor input(const Shape& shape, DType dtype = f32) { return test::random_tensor(shape, dtype, 1); }

Graph graph_of(const Tensor& x) { return snapshot(std::span(&x, 1)).graph; }

// The names of the graph's ops but for its inputs, in alphabetical order.
std::string ops_of(const Tensor& x) {
  std::vector<std::string> names;
  for (const Node& node : graph_of(x).nodes) {
    if (node.op != Op::kInput) names.emplace_back(info(node.op).name);
  }
  std::sort(names.begin(), names.end());
  std::string text;
  for (const std::string& name : names) text += (text.empty() ? "" : " ") + name;
  return text;
}

TEST(Creation, TakesADeviceOrAKeyWithoutADType) {
  // No machine has it, so a call that dropped its device would succeed.
  const Device absent = Device::vulkan(1000);
  EXPECT_THROW(tensor({1, 2}, absent), Error);
  EXPECT_THROW(tensor(std::vector<bool>{true}, absent), Error);
  EXPECT_THROW(zeros({2}, absent), Error);
  EXPECT_THROW(ones({2}, absent), Error);
  EXPECT_THROW(full({2}, 7, absent), Error);
  EXPECT_THROW(arange(2, absent), Error);
  EXPECT_THROW(random::uniform({2}, absent), Error);
  EXPECT_THROW(random::normal({2}, absent), Error);

  EXPECT_EQ(tensor({1, 2}, Device::cpu()).shape(), Shape{2});
  EXPECT_EQ(tensor({1}, {}).shape(), Shape{});
  EXPECT_EQ(ones({2}, Device::cpu()).dtype(), f32);
  EXPECT_EQ(full({2}, 7, Device::cpu()).dtype(), i64);

  const random::Key key = random::key(5);
  const auto scalars_of = [](const Tensor& x) { return snapshot(std::span(&x, 1)).scalars; };
  EXPECT_EQ(scalars_of(random::uniform({2}, key)), scalars_of(random::uniform({2}, f32, 0, 1, key)));
  EXPECT_EQ(scalars_of(random::normal({2}, key, f64)), scalars_of(random::normal({2}, f64, 0, 1, key)));
}

TEST(Promotion, FollowsThePublishedTable) {
  constexpr DType kTable[][11] = {
      {boolean, u8, i8, i16, u32, i32, i64, f16, bf16, f32, f64},
      {u8, u8, i16, i16, u32, i32, i64, f16, bf16, f32, f64},
      {i8, i16, i8, i16, i64, i32, i64, f16, bf16, f32, f64},
      {i16, i16, i16, i16, i64, i32, i64, f16, bf16, f32, f64},
      {u32, u32, i64, i64, u32, i64, i64, f16, bf16, f32, f64},
      {i32, i32, i32, i32, i64, i32, i64, f16, bf16, f32, f64},
      {i64, i64, i64, i64, i64, i64, i64, f16, bf16, f32, f64},
      {f16, f16, f16, f16, f16, f16, f16, f16, f32, f32, f64},
      {bf16, bf16, bf16, bf16, bf16, bf16, bf16, f32, bf16, f32, f64},
      {f32, f32, f32, f32, f32, f32, f32, f32, f32, f32, f64},
      {f64, f64, f64, f64, f64, f64, f64, f64, f64, f64, f64},
  };
  for (const DType a : kAllDTypes) {
    for (const DType b : kAllDTypes) {
      const DType expected = kTable[static_cast<int>(a)][static_cast<int>(b)];
      EXPECT_EQ(result_type(a, b), expected) << a << " with " << b;
      EXPECT_EQ((input({2}, a) * input({}, b)).dtype(), expected) << a << " with " << b;
      EXPECT_EQ(concat({input({2}, a), input({1}, b)}).dtype(), expected) << a << " with " << b;
    }
  }
}

TEST(Promotion, ANumberCountsOnlyIfItIsOfAHigherKind) {
  for (const DType dtype : kAllDTypes) {
    const Tensor x = input({2}, dtype);
    EXPECT_EQ((x * true).dtype(), dtype);
    EXPECT_EQ((2 * x).dtype(), dtype == boolean ? i64 : dtype);
    EXPECT_EQ((x * 2.0).dtype(), is_floating(dtype) ? dtype : f32);
    EXPECT_EQ(clip(x, 0, 0.5).dtype(), is_floating(dtype) ? dtype : f32);
  }
  EXPECT_EQ(where(input({2}, boolean), 1, 0).dtype(), i64);
  EXPECT_EQ(where(input({2}, boolean), 1, 0.5).dtype(), f32);
}

TEST(Promotion, EachFamilyOfOpsHasItsResultDType) {
  for (const DType dtype : kAllDTypes) {
    const Tensor x = input({2, 3}, dtype);
    for (const Tensor& y : {exp(x), x / x, x / 1000, mean(x), var(x), softmax(x), gelu(x), layer_norm(x, {3})}) {
      EXPECT_EQ(y.dtype(), is_floating(dtype) ? dtype : f32) << dtype;
    }
    for (const Tensor& y : {sum(x), prod(x)}) EXPECT_EQ(y.dtype(), is_floating(dtype) ? dtype : i64) << dtype;
    for (const Tensor& y : {max(x), floor(x), maximum(x, x), pad(x, 0, 1, 1)}) EXPECT_EQ(y.dtype(), dtype);
    for (const Tensor& y : {x < x, !x, x && x, isnan(x), signbit(x), any(x)}) EXPECT_EQ(y.dtype(), boolean) << dtype;
    EXPECT_EQ(argmin(x).dtype(), i64);
  }
  EXPECT_EQ(rms_norm(input({2, 3}, bf16), input({3}, f32)).dtype(), bf16);
}

TEST(Creation, TakesItsDTypeFromItsValues) {
  const std::vector<std::int16_t> shorts = {1, 2};
  const std::vector<std::pair<Tensor, DType>> cases = {
      {tensor(shorts), i16},      {tensor(std::span(shorts), {2, 1}), i16},
      {tensor({1.0, 2.0}), f64},  {tensor({1U}, {}), u32},
      {tensor({true}), boolean},  {tensor(std::vector<bool>{true}), boolean},
      {full({2}, 1), i64},        {full({2}, 1.5), f32},
      {full({2}, true), boolean}, {arange(3), i64},
      {arange(0, 1, 0.5), f32},   {ones_like(tensor({BFloat16(1)})), bf16}};
  for (const auto& [x, dtype] : cases) EXPECT_EQ(x.dtype(), dtype);
}

TEST(Shapes, AreThoseOfTheArrayApi) {
  const Tensor x = input({2, 3, 4});
  const std::vector<std::pair<Tensor, Shape>> cases = {
      {input({5, 1, 1, 4}) + input({3, 1}), {5, 1, 3, 4}},
      {input({0, 1}) + input({3}), {0, 3}},
      {reshape(x, {-1, 4}), {6, 4}},
      {reshape(input({0, 3}), {-1, 6}), {0, 6}},
      {permute_dims(x, {2, 0, -2}), {4, 2, 3}},
      {matrix_transpose(x), {2, 4, 3}},
      {moveaxis(x, 0, -1), {3, 4, 2}},
      {moveaxis(x, {2, 0}, {0, 1}), {4, 2, 3}},
      {expand_dims(x, -1), {2, 3, 4, 1}},
      {squeeze(input({1, 3, 1})), {3}},
      {squeeze(input({1, 3, 1}), -1), {1, 3}},
      {slice(x, 1, 2, 1), {2, 0, 4}},
      {take(x, zeros({5, 6}, i32), 1), {2, 5, 6, 4}},
      {take(x, zeros({}, u8), -1), {2, 3}},
      {sum(x), {}},
      {sum(x, {}), {2, 3, 4}},
      {sum(x, {0, -1}), {3}},
      {sum(x, std::vector<int>{1}, true), {2, 1, 4}},
      {argmax(x, Axes::all(), true), {1, 1, 1}},
      {max(input({0, 3}), 1), {0}},
      {matmul(input({4}), input({4})), {}},
      {matmul(x, input({4})), {2, 3}},
      {matmul(input({3}), x), {2, 4}},
      {matmul(input({5, 1, 7, 3}), x), {5, 2, 7, 4}},
      {matmul(input({7, 3}), input({1, 1, 3, 4})), {1, 1, 7, 4}},
      {matmul(input({0, 7, 3}), input({3, 4})), {0, 7, 4}},
      {linear(x, input({5, 4}), input({5})), {2, 3, 5}},
      {linear(input({4}), input({5, 4})), {5}},
      {softmax(input({2, 0})), {2, 0}},
      {random::normal({0, 2}), {0, 2}},
  };
  for (std::size_t i = 0; i < cases.size(); ++i) EXPECT_EQ(cases[i].first.shape(), cases[i].second) << "case " << i;
}

static_assert(std::is_convertible_v<int, Axes> && std::is_convertible_v<std::size_t, Axes>);
static_assert(std::is_convertible_v<Axis, Axes> && !std::is_convertible_v<Axis, std::int64_t>);
static_assert(std::is_convertible_v<Shape, Axes> && std::is_convertible_v<std::vector<Axis>, Axes>);
static_assert(!std::is_constructible_v<Axes, bool> && !std::is_constructible_v<Axes, std::initializer_list<bool>>);

// Whether any of these calls compiles. A flag in their last place would be misread.
template <typename Last>
constexpr bool kEndsACall =
    requires(Tensor x, Last last) { sort(x, last); } || requires(Tensor x, Last last) { argsort(x, last); } ||
    requires(Tensor x, Last last) { top_k(x, 1, last); } ||
    requires(Tensor x, Last last) { batch_norm(x, x, x, x, x, last); } ||
    requires(Tensor x, Last last) { dropout(x, last); };
static_assert(kEndsACall<int> && !kEndsACall<bool>);

template <typename T>
constexpr bool kIsTakenForAnAxis =
    requires(Tensor x, T axis) { softmax(x, axis); } || requires(Tensor x, T axis) { cumsum(x, axis); } ||
    requires(Tensor x, T axis) { concat({x, x}, axis); } || requires(Tensor x, T axis) { take(x, x, axis); } ||
    requires(Tensor x, T axis) { split(x, {1, 1}, axis); } || requires(Tensor x, T axis) { gather(x, axis, x); } ||
    requires(Tensor x, T axis) { sum(x, {0, axis}); } || requires(T axis) { VmapOptions{.in_axes = {axis, axis}}; } ||
    requires(T axis) { VmapOptions{.out_axis = axis}; };
static_assert(kIsTakenForAnAxis<int> && !kIsTakenForAnAxis<bool> && !kIsTakenForAnAxis<double>);

// Nor is a number taken for a flag.
template <typename Third>
constexpr bool kIsTakenForAFlag =
    requires(Tensor x, Third third) { sum(x, 0, third); } || requires(Tensor x, Third third) { var(x, 0, third); } ||
    requires(Tensor x, Third third) { sort(x, 0, third); } ||
    requires(Tensor x, Third third) { dropout(x, 0.5, third); };
static_assert(kIsTakenForAFlag<bool> && !kIsTakenForAFlag<int> && !kIsTakenForAFlag<double>);

// A bare pair would be a stride and a padding, where PyTorch reads it as the stride.
template <typename Step>
constexpr bool kPoolsByABarePair = requires(Tensor x, Step step) { max_pool2d(x, 3, {step, step}); };
static_assert(!kPoolsByABarePair<int>);

TEST(Recording, TakesEmptyBracesForTheDefault) {
  const Device device = default_device();
  for (const Tensor& x : {zeros({2}, {}, device), ones({2}, {}, device), eye(2, 2, 0, {}, device)}) {
    EXPECT_EQ(x.dtype(), f32);
  }
  const Tensor x = input({2, 2});
  const auto scalars_of = [](const Tensor& y) { return snapshot(std::span(&y, 1)).scalars; };
  EXPECT_EQ(scalars_of(layer_norm(x, x, {}, {})), scalars_of(layer_norm(x, x, {}, kLayerNormEpsilon)));
  EXPECT_EQ(scalars_of(group_norm(x, 1, {}, {}, {})), scalars_of(group_norm(x, 1, {}, {}, kChannelNormEpsilon)));
  EXPECT_NE(scalars_of(group_norm(x, 1, {}, {}, {})), scalars_of(group_norm(x, 1, {}, {}, 0)));
}

TEST(Recording, LeavesOutWhatWouldDoNothing) {
  const Tensor x = input({1, 3});
  for (const Tensor& y :
       {astype(x, f32), reshape(x, {1, 3}), broadcast_to(x, {1, 3}), permute_dims(x, {0, 1}), flip(x, 0),
        slice(x, 1, 0, 9), concat({x, input({0, 3})}), pad(x, 1, 0, 0), sum(x, 0, true), +x, pow(x, 1)}) {
    EXPECT_EQ(ops_of(y), "");
  }
}

TEST(Recording, AUsersNumberIsAnArgumentAndTheLibrarysOwnIsAConstant) {
  const Tensor x = input({2, 3});
  EXPECT_EQ(ops_of(x * 2), "multiply scalar");
  EXPECT_EQ(ops_of(full({2}, 0)), "scalar");
  EXPECT_EQ(ops_of(relu(x)), "constant maximum");
  EXPECT_EQ(ops_of(mean(x)), "divide scalar sum");
}

TEST(Recording, ABroadcastIsAViewAfterTheCast) {
  const Graph graph = graph_of(input({2, 3}) + input({3}, i8));
  const Node& view = graph.operand(graph[graph.outputs[0]], 1);
  ASSERT_EQ(view.op, Op::kView);
  EXPECT_EQ(view.view().strides, (Strides{0, 1}));
  EXPECT_EQ(graph.operand(view).op, Op::kCast);
}

TEST(Recording, SmallPowersBecomeCheaperOps) {
  const Tensor x = input({3});
  EXPECT_EQ(ops_of(pow(x, 2)), "multiply");
  EXPECT_EQ(ops_of(pow(x, 3.0)), "multiply multiply");
  EXPECT_EQ(ops_of(pow(x, -1)), "constant divide");
  EXPECT_EQ(ops_of(pow(x, 2.5)), "pow scalar");
  EXPECT_EQ(ops_of(pow(input({3}, i32), -1)), "pow scalar");
}

TEST(Recording, ALongConcatIsATree) {
  const Graph graph = graph_of(concat(std::vector<Tensor>(100, input({2}))));
  EXPECT_EQ(graph[graph.outputs[0]].shape, Shape{200});
  for (const Node& node : graph.nodes) EXPECT_LE(node.operands.size(), 8U);
}

TEST(Recording, ABatchTimesOneMatrixIsOneProduct) {
  const Graph graph = graph_of(matmul(input({5, 2, 3}), input({3, 4})));
  const auto product = std::ranges::find(graph.nodes, Op::kMatmul, &Node::op);
  ASSERT_NE(product, graph.nodes.end());
  EXPECT_EQ(product->shape, (Shape{10, 4}));
}

TEST(Recording, ACompositionTagsItsNodesAndHoldsNoneOfThem) {
  const Tensor x = input({2, 3}, f16);
  const Location here = Location::current();
  const Graph graph = graph_of(softmax(exp(x) + x));
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (node.op == Op::kInput) continue;
    const bool is_users = node.dtype == f16 && node.op != Op::kCast;
    EXPECT_EQ(node.tag, is_users ? "" : "softmax");
    EXPECT_EQ(node.location.line(), here.line() + 1);
    EXPECT_FALSE(node.held && id != graph.outputs[0]) << info(node.op).name;
  }
}

TEST(Recording, CompoundAssignmentRebindsOneHandle) {
  Tensor x = input({3}, i32);
  const Tensor before = x;
  x *= 2;
  x <<= before;
  EXPECT_EQ(ops_of(x), "multiply scalar shift_left");
  EXPECT_EQ(ops_of(before), "");
  EXPECT_THROW(x += input({2}), Error);
  EXPECT_EQ(ops_of(x), "multiply scalar shift_left");
}

}  // namespace
}  // namespace sinter
