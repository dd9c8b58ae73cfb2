#include "bench/minilm.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <utility>
#include <vector>

#include "bench/reference.h"
#include "examples/embed/bert.h"
#include "sinter/sinter.h"

namespace bench {
namespace {

namespace st = sinter;
using States = std::vector<Values>;

constexpr std::int64_t kTokens = 128;
constexpr std::int64_t kFewestTokens = 7;
constexpr std::int64_t kFewestWords = 100;
constexpr embed::BertConfig kConfig;

// The token ids, and then the weights in the order in which `embed::Bert` asks for them.
Tensors record(const Tensors& in) {
  std::size_t next = 1;
  const embed::Bert model(kConfig, [&](const std::string&, const st::Shape&) { return in[next++]; });
  return {st::mean(model(in[0], in[0] >= 0), 1)};
}

/// The model for one sentence, on the host. It takes its weights from the inputs in their order.
class HostModel {
 public:
  explicit HostModel(const Check& check) : check_(check) {}

  Values run(const Values& ids) && {
    const HostTensor& words = next();
    const HostTensor& positions = next();
    const Values token_type = next().row(0);
    States x;
    for (const double id : ids) {
      x.emplace_back(words.row(static_cast<std::int64_t>(id)) + positions.row(std::ssize(x)) + token_type);
    }
    normalize(x);
    for (std::int64_t layer = 0; layer < kConfig.layers; ++layer) {
      add(x, linear(attend(x)));
      normalize(x);
      States wide = linear(x);
      for (Values& row : wide) row = row.apply([](double a) { return a * std::erfc(-a / std::sqrt(2.0)) / 2; });
      add(x, linear(wide));
      normalize(x);
    }
    Values mean(x[0].size());
    for (const Values& row : x) mean += row / static_cast<double>(x.size());
    return mean;
  }

 private:
  const HostTensor& next() { return check_.input(++taken_); }

  static void add(States& x, const States& terms) {
    for (std::size_t token = 0; token < x.size(); ++token) x[token] += terms[token];
  }

  States linear(const States& x) {
    const HostTensor& weight = next();
    States y(x.size(), next().row(0));
    for (std::int64_t out = 0; out < weight.rows(); ++out) {
      const Values line = weight.row(out);
      for (std::size_t token = 0; token < x.size(); ++token) y[token][out] += (x[token] * line).sum();
    }
    return y;
  }

  void normalize(States& x) {
    const Values gain = next().row(0);
    const Values bias = next().row(0);
    for (Values& row : x) {
      const auto count = static_cast<double>(row.size());
      row -= row.sum() / count;
      row = (row * gain / std::sqrt(((row * row).sum() / count) + kConfig.layer_norm_epsilon)) + bias;
    }
  }

  States attend(const States& x) {
    const States queries = linear(x);
    const States keys = linear(x);
    const States values = linear(x);
    constexpr std::size_t kHead = kConfig.hidden_size / kConfig.heads;
    States mixed(x.size(), Values(x[0].size()));
    for (std::size_t first = 0; first < x[0].size(); first += kHead) {
      const std::slice head(first, kHead, 1);
      for (std::size_t i = 0; i < x.size(); ++i) {
        Values weights(x.size());
        for (std::size_t j = 0; j < x.size(); ++j) weights[j] = (queries[i][head] * keys[j][head]).sum();
        weights = reference::probabilities(weights / std::sqrt(double{kHead}));
        for (std::size_t j = 0; j < x.size(); ++j) mixed[i][head] += weights[j] * values[j][head];
      }
    }
    return mixed;
  }

  const Check& check_;
  std::size_t taken_ = 0;
};

// Each sentence takes seconds, so only the last is checked.
void verify(Check& check) {
  // Each layer stores ten values on its longest path. Their roundings add as the root of their count.
  check.allow_bf16_roundings(8);
  const std::int64_t last = check.input(0).rows() - 1;
  check.expect_row(0, last, HostModel(check).run(check.input(0).row(last)));
}

}  // namespace

Workload minilm_workload(std::string name, st::DType dtype, std::int64_t batch, double scale) {
  const double share = std::min(1.0, static_cast<double>(batch) * scale);
  const std::int64_t tokens = std::max(kFewestTokens, scaled(kTokens, share));
  const std::int64_t words = std::max(kFewestWords, scaled(kConfig.vocab_size, share));
  batch = scaled(batch, scale);
  const std::int64_t hidden = kConfig.hidden_size;
  std::vector<Input> inputs = {{{batch, tokens}, st::i32, static_cast<double>(words)}};
  for (const std::int64_t rows : {words, kConfig.max_positions, kConfig.type_vocab_size}) {
    inputs.push_back({{rows, hidden}, dtype});
  }
  const auto add_norm = [&] { inputs.insert(inputs.end(), {{{hidden}, dtype, 0.1, 1}, {{hidden}, dtype, 0.1}}); };
  std::int64_t products = kConfig.layers * 2 * tokens * hidden;  // For each token.
  const auto add_linear = [&](std::int64_t out, std::int64_t in) {
    inputs.insert(inputs.end(), {{{out, in}, dtype, 1 / std::sqrt(static_cast<double>(in))}, {{out}, dtype, 0.1}});
    products += out * in;
  };
  add_norm();
  for (std::int64_t layer = 0; layer < kConfig.layers; ++layer) {
    for (int projection = 0; projection < 4; ++projection) add_linear(hidden, hidden);
    add_norm();
    add_linear(kConfig.intermediate_size, hidden);
    add_linear(hidden, kConfig.intermediate_size);
    add_norm();
  }
  return {std::move(name), std::move(inputs), record, verify, 2 * batch * tokens * products};
}

}  // namespace bench
