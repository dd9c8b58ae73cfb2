#include "bench/llama.h"

#include <algorithm>
#include <cmath>
#include <ostream>
#include <utility>

#include "examples/generate/llama.h"

namespace bench {
namespace {

namespace st = sinter;
using generate::KvCache;
using generate::Llama;
using generate::LlamaConfig;
using st::QuantFormat;
using st::Tensor;

// Calls take these in turn. Even in 4 bits they are over five times a Hopper's L2.
constexpr int kCopies = 4;
// The step is for the last of so many tokens, as in peers/torch_llama.py.
constexpr std::int64_t kContext = 512;

double deviation_for(const st::Shape& matrix) { return 1 / std::sqrt(static_cast<double>(matrix.back())); }

std::int64_t bytes_of(const st::Shape& shape, std::optional<QuantFormat> format) {
  const std::int64_t elements = st::element_count(shape);
  return format ? elements / block_elements(*format) * block_bytes(*format) : elements * item_size(st::bf16);
}

// Any codes, and normal scales such that a product with it keeps a vector's size.
st::QuantizedTensor random_blocks(const st::Shape& shape, QuantFormat format, st::random::Key key) {
  st::QuantizedTensor matrix = st::quantized_zeros(shape, format);
  const std::vector<st::random::Key> keys = st::random::split(key, 3);
  st::for_each_tensor(matrix, [&](Tensor& plane) {
    const auto half = [&](int i) { return st::astype(st::random::uniform(plane.shape(), 0, 65536, keys[i]), st::u32); };
    plane =
        plane.dtype() == st::u32 ? (half(0) * 65536) + half(1) : st::random::normal(plane.shape(), keys[2], st::f16);
    st::eval(plane);
  });
  const Tensor some = st::embedding(st::arange(std::min<std::int64_t>(shape[0], 16)), matrix);
  const double factor = deviation_for(shape) / std::sqrt(st::mean(some * some).item<double>());
  st::for_each_tensor(matrix, [&](Tensor& plane) {
    if (plane.dtype() == st::f16) st::eval(plane = plane * factor);
  });
  return matrix;
}

Workload product_workload(std::string name, QuantFormat format, const st::Shape& shape) {
  const auto make = [=] { return random_blocks(shape, format, st::random::key(0)); };
  Workload workload{.name = std::move(name), .inputs = {{{1, shape[1]}}}, .own_bytes = bytes_of(shape, format)};
  workload.start = [make](const Tensors& inputs, std::ostream* explanation) -> Record {
    std::vector<st::QuantizedTensor> copies(kCopies);
    std::ranges::generate(copies, make);
    const auto product = [](const Tensor& x, const st::QuantizedTensor& matrix) { return st::linear(x, matrix); };
    if (explanation != nullptr) *explanation << st::explain(product(inputs[0], copies[0]));
    return [compiled = st::compile(product), copies, turn = 0](const Tensors& given) mutable {
      turn = (turn + 1) % kCopies;
      return Tensors{compiled(given[0], copies[turn])};
    };
  };
  workload.verify = [make, shape](Check& check) {
    const Positions rows = sample(shape[0]);
    const HostTensor decoded(st::embedding(st::tensor(std::vector(std::begin(rows), std::end(rows))), make()));
    Values sums(rows.size());
    for (std::int64_t i = 0; i < decoded.rows(); ++i) sums[i] = (decoded.row(i) * check.input(0).row(0)).sum();
    check.allow_bf16_roundings(1);
    check.expect(0, rows, sums);
  };
  return workload;
}

/// A network with random weights, which are the same each time that it is made.
struct RandomLlama {
  // In Q4_K_M, the last matrix has six bits, as do two of each of the first and last eighth of the layers and of every
  // third between.
  [[nodiscard]] std::optional<QuantFormat> format_of(const std::string& name) const {
    if (!is_quantized || name.ends_with("norm.weight")) return std::nullopt;
    bool is_finer = name == "output.weight";
    if (name.ends_with("attn_v.weight") || name.ends_with("ffn_down.weight")) {
      const std::int64_t layer = std::stoll(name.substr(name.find('.') + 1));
      const std::int64_t eighth = config.layers / 8;
      is_finer = layer < eighth || layer >= 7 * config.layers / 8 || (layer - eighth) % 3 == 2;
    }
    return is_finer ? QuantFormat::kQ6_K : QuantFormat::kQ4_K;
  }

  /// Of the weights that a step reads whole, which the embeddings are not.
  [[nodiscard]] std::int64_t bytes() const {
    std::int64_t total = 0;
    for (const auto& [name, shape] : generate::weights_of(config)) {
      if (name != "token_embd.weight") total += bytes_of(shape, format_of(name));
    }
    return total;
  }

  [[nodiscard]] Llama make(st::DType dtype) const {
    std::uint64_t seed = 0;
    const auto draw = [&](const std::string& name, const st::Shape& shape) -> generate::Weight {
      const st::random::Key key = st::random::key(++seed);
      if (const auto format = format_of(name)) return random_blocks(shape, *format, key);
      Tensor weight = st::random::normal(shape, shape.size() == 1 ? 1 : 0, deviation_for(shape), key, st::bf16);
      st::eval(weight);
      return weight;
    };
    return {config, draw, dtype};
  }

  [[nodiscard]] KvCache full_cache(st::DType dtype) const {
    KvCache cache(config.layers);
    std::uint64_t seed = 1 << 16;
    st::for_each_tensor(cache, [&](Tensor& part) {
      const st::Shape shape = {2 * config.kv_heads, kContext, config.head_size};
      part = st::astype(st::random::normal(shape, st::random::key(++seed), st::bf16), dtype);
      st::eval(part);
    });
    return cache;
  }

  LlamaConfig config;
  bool is_quantized = false;
};

std::tuple<KvCache, Tensor, Tensor> step(const Llama& network, KvCache cache, const Tensor& token,
                                         const Tensor& position) {
  Tensor logits = network.logits(network.forward(cache, token, position));
  return {std::move(cache), st::astype(logits, st::bf16), st::argmax(logits, -1)};
}

Record start_decoding(const RandomLlama& model, const Tensors& inputs, std::ostream* explanation) {
  const auto one_step = std::bind_front(step, model.make(st::bf16));
  const Tensor position = st::tensor(kContext - 1);
  if (explanation != nullptr) {
    Tensors all;
    st::for_each_tensor(one_step(model.full_cache(st::bf16), inputs[0], position),
                        [&](const Tensor& x) { all.push_back(x); });
    *explanation << st::explain(all);
  }
  return
      [compiled = st::compile(one_step), cache = model.full_cache(st::bf16), position](const Tensors& given) mutable {
        Tensor logits;
        std::tie(cache, logits, std::ignore) = compiled(std::move(cache), given[0], position);
        return Tensors{logits};
      };
}

Values logits_op_by_op(const RandomLlama& model, const Tensor& token, st::DType dtype) {
  const Llama network = model.make(dtype);
  KvCache cache = model.full_cache(dtype);
  const st::FusionScope op_by_op(false);
  return HostTensor(network.logits(network.forward(cache, token, st::tensor(kContext - 1)))).row(0);
}

// The reference is the device's, in f32 and op by op. A random network magnifies its roundings by an amount that no
// count of them foretells, so the same run in bf16 shows what to allow.
void verify_decoding(const RandomLlama& model, Check& check) {
  const Values wanted = logits_op_by_op(model, check.tensors()[0], st::f32);
  check.allow_twice_the_error(logits_op_by_op(model, check.tensors()[0], st::bf16), wanted);
  check.expect_row(0, 0, wanted);
}

Workload decoding_workload(std::string name, const RandomLlama& model) {
  return {.name = std::move(name),
          .inputs = {{{1}, st::i32, static_cast<double>(model.config.vocabulary)}},
          .verify = std::bind_front(verify_decoding, model),
          .start = std::bind_front(start_decoding, model),
          .own_bytes = model.bytes()};
}

}  // namespace

std::vector<Workload> llama_workloads(double scale) {
  const st::Shape matrix = {scaled(28672, scale), 4096};
  const auto shrunk = [&](std::int64_t extent, double power) {
    return scaled(extent, std::pow(std::min(scale, 1.0), power));
  };
  const std::int64_t kv_heads = shrunk(8, 0.25);
  const LlamaConfig config{.vocabulary = shrunk(128256, 0.75),
                           .width = 512 * kv_heads,
                           .mlp_width = 1792 * kv_heads,
                           .layers = shrunk(32, 0.5),
                           .heads = 4 * kv_heads,
                           .kv_heads = kv_heads,
                           .head_size = 128,
                           .rope_base = 500000};
  return {product_workload("gemv_q8_0", QuantFormat::kQ8_0, matrix),
          product_workload("gemv_q4_0", QuantFormat::kQ4_0, matrix),
          product_workload("gemv_q4_k", QuantFormat::kQ4_K, matrix), decoding_workload("llama_decode", {config}),
          decoding_workload("llama_decode_q4_k_m", {config, true})};
}

}  // namespace bench
