// Reading and writing by index, running sums, and sorting. The interpreter runs the same compositions as the device, so
// it is PyTorch and the plain loops here that check those.
#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <tuple>

#include "fusers/segment.h"
#include "gmock/gmock.h"
#include "tests/conformance/pytorch_cases.h"
#include "tests/fusers/fusion_check.h"

namespace sinter::test {
namespace {

// Odd, and far more than one thread may loop over on lavapipe.
constexpr std::int64_t kLong = 1000003;

Tensor indices_below(std::int64_t extent, const Shape& shape) {
  return random_tensor(shape, i64, extent, static_cast<double>(-extent), static_cast<double>(extent));
}

Out sorts(const Tensor& x, int axis, int second_axis, bool second_descends) {
  return {sort(x, axis), argsort(x, axis), sort(x, second_axis, second_descends),
          argsort(x, second_axis, second_descends)};
}

TEST(Indexing, MatchesPyTorch) {
  // clang-format off
  expect_same_as_pytorch("indexing", {
      {"gather", [](In x) { return gather(x[0], -2, x[1]); }},
      {"gather of none", [](In x) { return gather(x[0], 1, x[1]); }},
      {"scatter", [](In x) { return scatter(x[0], -2, x[1], x[2]); }},
      {"scatter of a number", [](In x) { return scatter(x[0], 1, x[1], -7); }},
      {"scatter of none", [](In x) { return scatter(x[0], 0, x[1], x[2]); }},
      {"scatter_add", [](In x) { return scatter_add(x[0], -2, x[1], x[2]); }},
      {"histogram", [](In x) { return scatter_add(x[0], 0, x[1], 1); }},
      {"scatter_add of booleans", [](In x) { return scatter_add(x[0], 0, x[1], x[2]); }},
      {"index_add", [](In x) { return index_add(x[0], -2, x[1], x[2], -0.5); }},
      {"index_add of one", [](In x) { return index_add(x[0], 1, x[1], x[2]); }},
      {"index_add of none", [](In x) { return index_add(x[0], 0, x[1], x[2]); }},
      {"slice_update", [](In x) { return slice_update(x[0], -2, 1, x[1]); }},
      {"slice_update from the end", [](In x) { return slice_update(x[0], 1, tensor({-4}), x[1]); }},
      {"slice_update of none", [](In x) { return slice_update(x[0], 1, 5, x[1]); }},
      {"cumsum", [](In x) { return Out{cumsum(x[0], -1), cumsum(x[0], 1), cumsum(x[0], 0)}; }},
      {"cumsum of integers", [](In x) { return cumsum(x[0], 1); }},
      {"cumsum of bf16", [](In x) { return cumsum(x[0], 0); }},
      {"cumsum of special values", [](In x) { return cumsum(x[0], 0); }},
      {"cumsum of empty", [](In x) { return Out{cumsum(x[0], 0), cumsum(x[0], 1)}; }},
      {"sort", [](In x) { return sorts(x[0], -2, 0, false); }},
      {"sort of ties", [](In x) { return sorts(x[0], -1, -1, true); }},
      {"sort of special values", [](In x) { return sorts(x[0], 0, 0, true); }},
      {"sort of empty", [](In x) { return sorts(x[0], 0, 1, false); }},
      {"top_k", [](In x) {
         const TopK greatest = top_k(x[0], 3, -2);
         const TopK least = top_k(x[0], 9, 1, false);
         return Out{greatest.values, greatest.indices, least.values, least.indices};
       }},
      {"top_k of none", [](In x) { return Out{top_k(x[0], 0).values, top_k(x[0], 0).indices}; }},
  });
  // clang-format on
}

// The stable order of the values, NaN being greatest.
std::vector<std::int64_t> order_of(const Values& values) {
  std::vector<std::int64_t> order(values.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::int64_t i) {
    return std::tuple(std::isnan(values[i]), std::isnan(values[i]) ? 0 : values[i], i);
  });
  return order;
}

TEST(Sort, OrdersTheSpecialValuesOfEveryDType) {
  for (const DType dtype : supported_dtypes()) {
    const Values special = special_values(dtype);
    Values twice = special;
    twice.insert(twice.end(), special.rbegin(), special.rend());
    const Tensor x = tensor_of(twice, dtype);
    EXPECT_EQ(argsort(x).to_vector<std::int64_t>(), order_of(values_of(x))) << dtype;
  }
}

TEST(Sort, KeepsTheSignsOfZerosAndTheOrderOfTies) {
  const Tensor x = tensor_of({0.0, -0.0, 1, NAN, -0.0, 1, 0.0}, f32);
  EXPECT_TRUE(same_values(values_of(sort(x)), {0.0, -0.0, -0.0, 0.0, 1, 1, NAN}));
  EXPECT_TRUE(same_values(values_of(top_k(x, 5).indices), {3, 2, 5, 0, 1}));
}

TEST(Sort, AFewOfALongAxisAreThoseOfTheWholeSort) {
  constexpr std::int64_t kExtent = 4099;
  // Few distinct values, so that ties cross the runs; and keys that all tie with the padding.
  const Tensor rows[] = {random_tensor({2, kExtent}, i32, 1, 0, 900), full({1, kExtent}, INT32_MIN, i32)};
  for (const Tensor& x : rows) {
    EXPECT_EQ(values_of(top_k(x, 40).indices), values_of(slice(argsort(x, 1, true), 1, 0, 40)));
  }
  const Tensor columns = log(random_tensor({4096, 2}, f32, 2, -0.002, 1));  // A few NaNs.
  for (const bool largest : {true, false}) {
    EXPECT_EQ(values_of(top_k(columns, 20, 0, largest).indices),
              values_of(slice(argsort(columns, 0, largest), 0, 0, 20)));
  }
}

TEST(Sort, OfAMillionKeysIsStable) {
  const Tensor keys = random_tensor({kLong}, i32, 1, -50000, 50000);
  const std::vector<std::int32_t> key = keys.to_vector<std::int32_t>();
  const std::vector<std::int64_t> order = argsort(keys).to_vector<std::int64_t>();
  ASSERT_TRUE(std::ranges::all_of(order, [](std::int64_t i) { return i >= 0 && i < kLong; }));
  const auto is_misplaced = [&](std::int64_t a, std::int64_t b) { return key[a] == key[b] ? a >= b : key[a] > key[b]; };
  EXPECT_EQ(std::ranges::adjacent_find(order, is_misplaced), order.end());
}

TEST(Sort, TakesLinesOfAnyLengthAndNumber) {
  std::vector<Tensor> orders = {argsort(random_tensor({70001, 3}, i32, 1, 0, 3))};
  for (const std::int64_t length : {2, 5, 63, 65, 257, 1025}) {
    orders.push_back(argsort(random_tensor({3, length, 3}, i32, 2, 0, 40), 1));
  }
  orders.push_back(argsort(random_tensor({2, 256}, i32, 3)));
  EXPECT_TRUE(matches_interpreter(orders));
}

TEST(Cumsum, TakesLinesOfAnyLengthAndNumber) {
  std::vector<Tensor> sums = {cumsum(data({70001, 3}), 1), cumsum(data({3, 264}, f16), 1), cumsum(data({2, 9001}), 1),
                              cumsum(data({2, 8200, 4}, bf16), 1), cumsum(data({5, 4097}, boolean), 1)};
  if (std::ranges::count(supported_dtypes(), f64) > 0) sums.push_back(cumsum(data({33, 3}, f64), 0));
  EXPECT_TRUE(matches_interpreter(sums));
}

TEST(Cumsum, OfAMillionTermsIsExactWhereTheSumsAre) {
  const Tensor terms = astype(random_tensor({kLong}, i8, 1, 0, 8), f32);
  const std::vector<float> actual = cumsum(terms, 0).to_vector<float>();
  std::vector<float> expected = terms.to_vector<float>();
  std::partial_sum(expected.begin(), expected.end(), expected.begin());
  EXPECT_TRUE(actual == expected);
}

TEST(Cumsum, StartsFromTheFirstTermAndNotFromZero) {
  EXPECT_TRUE(same_values(values_of(cumsum(tensor_of({-0.0, -0.0, 0.0}, f32), 0)), {-0.0, -0.0, 0.0}));
}

TEST(Scatter, WritesAndAddsElementsOfEverySize) {
  const Tensor indices = indices_below(5, {9});
  std::vector<Tensor> results;
  for (const DType dtype : {i8, bf16, u32, i64}) {
    results.push_back(index_add(data({5, 8}, dtype), 0, indices, data({9, 8}, dtype), 3));
  }
  EXPECT_TRUE(matches_interpreter(results));
}

// Runs of one index that are far longer than a part of a scan, and others far shorter.
TEST(Scatter, SettlesManyDuplicatesAsALoopWould) {
  constexpr std::int64_t kCount = 100003;
  constexpr std::int64_t kBins = 3001;
  std::vector<std::int64_t> index = indices_below(kBins, {kCount}).to_vector<std::int64_t>();
  for (std::int64_t i = 0; i < kCount; i += 2) index[i] = (i % 6 * 500) - 1;
  const Tensor source = random_tensor({kCount}, i64, 1, -1000, 1000);
  const std::vector<std::int64_t> term = source.to_vector<std::int64_t>();
  std::vector<std::int64_t> last(kBins, 7);
  std::vector<std::int64_t> total = last;
  for (std::int64_t i = 0; i < kCount; ++i) {
    last[(index[i] + kBins) % kBins] = term[i];
    total[(index[i] + kBins) % kBins] += term[i];
  }
  const Tensor old = full({kBins}, 7, i64);
  EXPECT_EQ(scatter(old, 0, tensor(index, {kCount}), source).to_vector<std::int64_t>(), last);
  EXPECT_EQ(scatter_add(old, 0, tensor(index, {kCount}), source).to_vector<std::int64_t>(), total);
}

TEST(Scatter, SumsOfFloatsRepeatBitForBitAndKeepNaNToItsOwnEntry) {
  const Tensor indices = indices_below(4, {9001});
  const Tensor source = data({9001, 4});
  const Tensor old = tensor_of({0, 0, 0, 0, NAN, INFINITY, 1, 1, 0, 0, 0, 0, 0, 0, 0, 0}, {4, 4}, f32);
  const Tensor first = index_add(old, 0, indices, source);
  EXPECT_TRUE(matches_interpreter({first}));
  EXPECT_EQ(std::ranges::count_if(values_of(first), [](long double x) { return std::isfinite(x); }), 14);
  for (int run = 0; run < 3; ++run) EXPECT_EQ(bytes_of(index_add(old, 0, indices, source)), bytes_of(first));
}

TEST(Scatter, ALongChainLowersInLinearTimeAndSharesItsKernels) {
  const auto chain = [&](int links) {
    Tensor x = tensor_of({0, 0, 0}, i64);
    for (int i = 0; i < links; ++i) x = scatter_add(x, 0, tensor_of({2, 0, 2}, i64), 1);
    return x;
  };
  const auto nodes_lowered = [&](int links) {
    std::size_t nodes = 0;
    for (const ExplainedSegment& segment : explain(chain(links)).segments) nodes += segment.nodes.size();
    return nodes;
  };
  EXPECT_LT(nodes_lowered(40), 5 * nodes_lowered(10));
  const std::int64_t compiled = stats().kernels_compiled;
  EXPECT_TRUE(same_values(values_of(chain(60)), {60, 0, 120}));
  EXPECT_LT(stats().kernels_compiled - compiled, 20);
}

TEST(Scatter, TakesTheMemoryOfADeadValue) {
  const Tensor indices = tensor_of({1, 1}, {2, 1}, i64);
  Tensor x = tensor_of(Values(1 << 16, 0), {4, 1 << 14}, f32);
  reset_peak_bytes();
  const std::int64_t before = stats().live_bytes;
  x = scatter(x, 0, indices, 5);
  x = scatter_add(x, 0, indices, 1);
  EXPECT_EQ(x.to_vector<float>()[1 << 14], 7);
  EXPECT_LT(stats().peak_bytes - before, x.size());
}

TEST(Indexing, AnIndexOutOfRangeFailsTheReadAndNothingElse) {
  const auto is_from = [](const char* op) {
    return testing::AllOf(testing::ThrowsMessage<Error>(testing::StartsWith(op)),
                          testing::Throws<Error>(testing::Property(&Error::code, ErrorCode::kIndexOutOfRange)));
  };
  const Values given = {1, 2, 3, 4, 5, 6};
  const Tensor x = tensor_of(given, {2, 3}, i64);
  const Tensor source = data({2, 2}, i64);
  using Limits = std::numeric_limits<std::int64_t>;
  // 3 in the first row would be a position inside the tensor.
  for (const std::int64_t index : {std::int64_t{3}, std::int64_t{-4}, Limits::min(), Limits::max()}) {
    const Tensor indices = tensor({std::int64_t{0}, index}, {1, 2});
    EXPECT_THAT([&] { values_of(gather(x, 1, indices)); }, is_from("gather:"));
    EXPECT_THAT([&] { values_of(scatter(x, 1, indices, source)); }, is_from("scatter:"));
    EXPECT_THAT([&] { values_of(scatter_add(x, 1, indices, 1)); }, is_from("scatter_add:"));
    EXPECT_THAT([&] { values_of(index_add(x, 1, reshape(indices, {2}), source)); }, is_from("index_add:"));
    EXPECT_THAT([&] { values_of(slice_update(x, 1, tensor({index}), source)); }, is_from("slice_update:"));
  }
  // The first entry of each is in range, and the slice must not wrap round.
  for (const std::int64_t start : {2, -1}) {
    EXPECT_THAT([&] { values_of(slice_update(x, 1, tensor({start}), source)); }, is_from("slice_update:"));
  }
  EXPECT_TRUE(same_values(values_of(x), given));
}

TEST(Indexing, FusesWithItsNeighbours) {
  EXPECT_TRUE(runs_as({gather(exp(data({4, 9})), 1, indices_below(9, {4, 5})) * 2}, {"elementwise"}));
  EXPECT_TRUE(runs_as({cumsum(exp(matrix_transpose(data({4, 9}))), 1)}, {"reduce"}));
  const Tensor weights = data({2, 9001}, bf16);
  const Tensor running = cumsum(weights, 1);
  EXPECT_EQ(explain({running, running - weights > 0.9}).segments.size(), 1);
  EXPECT_TRUE(matches_interpreter({running, running - weights > 0.9}));
  const Tensor counts = cumsum(data({4, 9}, i8), 0);
  EXPECT_TRUE(runs_as({flip(counts, 0) + counts}, {"reduce", "elementwise"}));
  EXPECT_EQ(explain(argsort(abs(data({4, 9}) - 1))).segments.size(), 1);
  EXPECT_EQ(explain(slice_update(data({4, 9}) + 1, 0, 1, tanh(data({2, 9})))).segments.size(), 1);
}

TEST(Indexing, ASegmentThatDoesNotFitTheStagesIsRefused) {
  const Tensor x = data({4, 4}, i64);
  for (const Tensor& y : {sum(cumsum(x, 0)), flip(cumsum(x, 0), 1), -argsort(x), cumsum(cumsum(x, 0), 1)}) {
    const Graph graph = explain(y).graph;
    Offer whole{.outputs = graph.outputs};
    for (NodeId id = 1; id < graph.size(); ++id) whole.nodes.push_back(id);
    EXPECT_THAT([&] { (void)generate_kernels(graph, make_segment(graph, whole), properties(x.device())); },
                testing::ThrowsMessage<Error>(testing::HasSubstr("does not fit")));
  }
}

TEST(SliceUpdate, OfADeadValueAllocatesCopiesAndCompilesNothing) {
  constexpr std::int64_t kSteps = 4;
  Tensor cache = tensor_of(Values(64 << 10, 0), {2, 512, 64}, f32);
  const Tensor row = tensor_of(Values(128, 1), {2, 1, 64}, f32);
  const auto append = [&](std::int64_t step) {
    cache = slice_update(cache, 1, step, row * (step + 1));
    eval(cache).wait();
  };
  append(0);
  reset_peak_bytes();
  const Stats before = stats();
  for (std::int64_t step = 1; step < kSteps; ++step) append(step);
  EXPECT_EQ(stats().peak_bytes, before.live_bytes);
  EXPECT_EQ(stats().kernels_launched - before.kernels_launched, kSteps - 1);
  EXPECT_EQ(stats().plans_built + stats().plans_restored, before.plans_built + before.plans_restored);
  const std::vector<float> values = cache.to_vector<float>();
  for (std::int64_t i = 0; i < cache.size(); ++i) {
    const std::int64_t step = i / 64 % 512;
    ASSERT_EQ(values[i], step < kSteps ? step + 1 : 0) << i;
  }
}

TEST(SliceUpdate, LeavesAValueThatIsStillNeededAsItWas) {
  const Tensor patch = tensor_of({8, 9}, f32);
  const Tensor held = tensor_of({1, 2, 3}, f32);
  EXPECT_TRUE(same_values(values_of(slice_update(held, 0, 1, patch)), {1, 8, 9}));
  EXPECT_TRUE(same_values(values_of(held), {1, 2, 3}));

  Tensor x = tensor_of({1, 2, 3}, f32);
  const Tensor pending = flip(x, 0);
  x = slice_update(x, 0, 0, patch);
  EXPECT_TRUE(same_values(values_of(x), {8, 9, 3}));
  EXPECT_TRUE(same_values(values_of(pending), {3, 2, 1}));
}

// Small cases would hide the race.
TEST(SliceUpdate, MayMoveAPartOfTheValueThatItOverwrites) {
  std::vector<std::int32_t> expected(kLong);
  std::iota(expected.begin(), expected.end(), 0);
  Tensor x = tensor(expected, {kLong});
  x = slice_update(x, 0, 1, slice(x, 0, 0, -1));
  std::shift_right(expected.begin(), expected.end(), 1);
  EXPECT_TRUE(x.to_vector<std::int32_t>() == expected);
}

}  // namespace
}  // namespace sinter::test
