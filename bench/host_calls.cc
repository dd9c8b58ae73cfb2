#include "bench/host_calls.h"

#include <algorithm>
#include <cstdio>
#include <utility>
#include <vector>

#include "bench/host_graphs.h"
#include "bench/timing.h"
#include "examples/classify/resnet.h"
#include "sinter/sinter.h"

namespace bench {
namespace {

namespace st = sinter;
using st::Tensor;
using Tensors = std::vector<Tensor>;

// The time of one among calls that are made back to back and awaited once.
template <typename Call>
double steady_seconds(const Call& call) {
  constexpr int kCalls = 200;
  const auto batch = [&] {
    for (int i = 0; i < kCalls; ++i) call();
    st::synchronize();
  };
  return median_of(101, [&] { return seconds(batch); }) / kCalls;
}

// Counted as `explain` does: primitives, but for inputs, views and fills.
std::int64_t count_ops(const Tensors& outputs) {
  return std::ranges::count_if(st::explain(outputs).graph.nodes, [](const st::Node& node) {
    return node.op != st::Op::kView && node.op_class() != st::OpClass::kSource;
  });
}

std::int64_t blocks_for(const Blocks& blocks, std::int64_t ops) {
  return std::max<std::int64_t>(1, ops / (count_ops(blocks(2)) - count_ops(blocks(1))));
}

// From recorded values to their last launch. The device is idle before and after.
double launching_seconds(const Tensors& outputs) {
  st::Event event;
  const double time = seconds([&] { event = st::eval(outputs); });
  event.wait();
  return time;
}

}  // namespace

void recording() {
  std::puts("Recording an op and freeing it, in chains of 100");
  const Tensor matrix = uploaded({16, 16});
  const Tensor row = uploaded({16});
  const auto report = [&](const char* name, const auto& op) {
    constexpr int kLength = 100;
    const double time = steady_seconds([&] {
      Tensor x = matrix;
      for (int i = 0; i < kLength; ++i) x = op(x);
    });
    std::printf("  %-20s %6.0f ns\n", name, 1e9 * time / kLength);
  };
  report("exp(x)", [](const Tensor& x) { return st::exp(x); });
  report("x + y", [&](const Tensor& x) { return x + matrix; });
  report("x * 2", [](const Tensor& x) { return x * 2; });
  report("x + row", [&](const Tensor& x) { return x + row; });
  report("relu(x)", [](const Tensor& x) { return st::relu(x); });
  report("matrix_transpose(x)", [](const Tensor& x) { return st::matrix_transpose(x); });
  report("matmul(x, y)", [&](const Tensor& x) { return st::matmul(x, matrix); });
}

// peers/torch_host.py has the same graphs.
void launching() {
  std::puts("From recording to launch, for a small graph that repeats");
  const Tensor x = uploaded({4, 16});
  const Tensor y = uploaded({4, 16});
  const Tensor row = uploaded({16});
  const Tensor matrix = uploaded({16, 16});
  const auto report = [](const char* name, const auto& graph) {
    std::printf("  %-20s %6.2f us\n", name, 1e6 * steady_seconds([&] { st::eval(graph()); }));
  };
  report("one_op", [&] { return x + y; });
  report("pointwise", [&] { return st::tanh(st::relu(x * y + row) * 0.5 - x) * y + 1; });
  report("softmax", [&] {
    const Tensor weights = st::exp(x - st::max(x, -1, true));
    return weights / st::sum(weights, -1, true);
  });
  report("mlp", [&] { return x + st::linear(st::gelu(st::linear(st::layer_norm(x, row, row), matrix, row)), matrix); });
}

// A burst fits in the stream's queue, so the caller waits for no kernel.
void replaying() {
  std::puts("A call that is recorded, compiled, and compiled with its first argument moved in, with its eval");
  const auto report = [](const char* name, const auto& function, auto first, const auto& second) {
    const auto time = [](const auto& call) {
      constexpr int kCalls = 8;
      const auto burst = [&] {
        st::synchronize();
        return seconds([&] {
          for (int i = 0; i < kCalls; ++i) call();
        });
      };
      return 1e6 * median_of(501, burst) / kCalls;
    };
    const auto compiled = st::compile(function);
    const double recorded = time([&] { st::eval(function(first, second)); });
    const double replayed = time([&] { st::eval(compiled(first, second)); });
    const double moved_in = time([&] { st::eval(first = compiled(std::move(first), second)); });
    std::printf("  %-20s %6.2f us %6.2f us %6.2f us\n", name, recorded, replayed, moved_in);
  };
  report("one_op", [](const Tensor& x, const Tensor& y) { return x + y; }, uploaded({4, 16}), uploaded({4, 16}));

  const auto many_small = [](const Tensors& weights, const Tensors& gradients) {
    Tensors updated(weights.size());
    for (std::size_t i = 0; i < updated.size(); ++i) updated[i] = weights[i] - 0.01 * gradients[i];
    return updated;
  };
  const auto small_tensors = [] {
    Tensors tensors;
    for (std::int64_t i = 0; i < 100; ++i) tensors.push_back(uploaded({256 + 64 * i}));
    return tensors;
  };
  report("many_small", many_small, small_tensors(), small_tensors());
}

void resnet() {
  std::puts("ResNet-50 in bf16, on one image");
  const classify::ResNet net(classify::kResNet50);
  Tensors weights;
  for (const classify::Parameter& parameter : net.parameters()) weights.push_back(st::ones(parameter.shape, st::bf16));
  const Tensor image = st::ones({1, 3, 224, 224}, st::bf16);
  for (const Tensor& weight : weights) st::eval(weight);
  st::eval(image).wait();
  const double recording = median_of(101, [&] { return seconds([&] { static_cast<void>(net(image, weights)); }); });
  const auto submit = [&] { st::eval(net(image, weights)); };
  const double both = median_of(3, [&] {
    constexpr int kQueued = 11;  // Few enough for any device's queue, so that the host never waits for it.
    const double time = median_of(kQueued, [&] { return seconds(submit); });
    st::synchronize();
    return time;
  });
  std::printf("  %-20s %6.0f us\n  %-20s %6.0f us\n", "recording, freeing", 1e6 * recording, "with launching",
              1e6 * both);
}

void new_batch_sizes() {
  std::puts("A new plan for a new batch size, saved to disk and launched");
  for (const auto& [name, prepare] : graph_kinds()) {
    const Blocks first = prepare(kBatch);
    const std::int64_t count = blocks_for(first, 500);
    const std::int64_t ops = count_ops(first(count));
    std::int64_t batch = kBatch;
    const double time = median_of(31, [&, prepare = prepare] { return launching_seconds(prepare(++batch)(count)); });
    std::printf("  %-20s %6.2f ms for 100 ops, in a graph of %ld\n", name, 1e5 * time / static_cast<double>(ops), ops);
  }
}

void scaling() {
  std::puts("Planning and launching 10,000 and 100,000 ops");
  const st::Limits usual = st::limits();
  st::set_limits({.disk_cache_bytes = 0, .cached_plans = 0, .pending_ops = std::int64_t{1} << 30});
  for (const auto& [name, prepare] : graph_kinds()) {
    const Blocks blocks = prepare(kBatch);
    const auto time = [&](std::int64_t ops) {
      const std::int64_t count = blocks_for(blocks, ops);
      return median_of(3, [&] { return launching_seconds(blocks(count)); });
    };
    const double small = time(10'000);
    const double large = time(100'000);
    std::printf("  %-20s %6.0f ms %6.0f ms %6.1f times\n", name, 1e3 * small, 1e3 * large, large / small);
  }
  st::set_limits(usual);
}

}  // namespace bench
