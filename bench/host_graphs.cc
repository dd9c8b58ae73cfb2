#include "bench/host_graphs.h"

#include <utility>

#include "sinter/sinter.h"

namespace bench {
namespace {

namespace st = sinter;
using st::Tensor;
using Tensors = std::vector<Tensor>;

constexpr std::int64_t kWidth = 16;

// Each block takes the result of the one before.
template <typename Block>
Blocks stacked(const st::Shape& shape, Block block) {
  return [input = uploaded(shape), block = std::move(block)](std::int64_t count) {
    Tensor x = input;
    for (std::int64_t i = 0; i < count; ++i) x = block(x);
    return Tensors{std::move(x)};
  };
}

Blocks chain(std::int64_t batch) {
  return stacked({batch, kWidth}, [w = uploaded({batch, kWidth})](const Tensor& x) { return st::abs(x * 0.5 - w); });
}

Blocks diamonds(std::int64_t batch) {
  return stacked({batch, kWidth}, [](const Tensor& x) { return st::tanh(x) * (x + 1); });
}

// Every branch reads one value, and is an output.
Blocks fan(std::int64_t batch) {
  return [x = uploaded({batch, kWidth})](std::int64_t count) {
    const Tensor shared = st::exp(x);
    Tensors outputs;
    for (std::int64_t i = 0; i < count; ++i) outputs.push_back(st::abs(shared * i - x));
    return outputs;
  };
}

Blocks norms(std::int64_t batch) {
  return stacked({batch, kWidth}, [weight = uploaded({kWidth}), bias = uploaded({kWidth})](const Tensor& x) {
    return st::layer_norm(x, weight, bias);
  });
}

Blocks transformer(std::int64_t batch) {
  constexpr std::int64_t kTokens = 4;
  constexpr std::int64_t kHeads = 2;
  const Tensor gain = uploaded({kWidth});
  const Tensor bias = uploaded({kWidth});
  Tensors weights(6);
  for (Tensor& weight : weights) weight = uploaded({kWidth, kWidth});
  return stacked({batch, kTokens, kWidth}, [=](const Tensor& x) {
    const Tensor normed = st::layer_norm(x, gain, bias);
    const auto heads = [&](const Tensor& weight) {
      return st::permute_dims(st::reshape(st::linear(normed, weight, bias), {batch, kTokens, kHeads, -1}),
                              {0, 2, 1, 3});
    };
    const Tensor scores =
        st::softmax(st::matmul(heads(weights[0]), st::matrix_transpose(heads(weights[1]))) * 0.25, -1);
    const Tensor mixed = st::reshape(st::permute_dims(st::matmul(scores, heads(weights[2])), {0, 2, 1, 3}), x.shape());
    const Tensor h = x + st::linear(mixed, weights[3], bias);
    return h + st::linear(st::gelu(st::linear(st::layer_norm(h, gain, bias), weights[4], bias)), weights[5], bias);
  });
}

Blocks convolutions(std::int64_t batch) {
  constexpr std::int64_t kChannels = 8;
  const Tensors filters = {uploaded({kChannels, kChannels, 3, 3}), uploaded({kChannels, kChannels, 1, 1})};
  Tensors statistics(4);
  for (Tensor& statistic : statistics) statistic = uploaded({kChannels});
  const auto layer = [statistics](const Tensor& x, const Tensor& filter) {
    return st::batch_norm(st::conv2d(x, filter, {}, {.padding = filter.shape().back() / 2}), statistics[0],
                          statistics[1], statistics[2], statistics[3]);
  };
  return stacked({batch, kChannels, 4, 4},
                 [=](const Tensor& x) { return st::relu(layer(st::relu(layer(x, filters[0])), filters[1]) + x); });
}

}  // namespace

std::vector<GraphKind> graph_kinds() {
  return {{"chain", chain}, {"diamonds", diamonds},       {"fan", fan},
          {"norms", norms}, {"transformer", transformer}, {"convolutions", convolutions}};
}

Tensor uploaded(const st::Shape& shape) {
  return st::tensor(std::vector<float>(static_cast<std::size_t>(st::element_count(shape)), 0.03125F), shape);
}

}  // namespace bench
