#include "tests/tensor/varied_work.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <sstream>
#include <stdexcept>

#include "sinter/sinter.h"

namespace sinter::test {
namespace {

constexpr std::int64_t kChannels = 8;
constexpr std::int64_t kTaps = 3;
constexpr std::int64_t kMostFeatures = 48;
constexpr std::size_t kSurvivors = 8;

// `expected(row, column)` is called in row-major order. The tolerance is relative.
template <typename Expected>
void check(const char* what, const Tensor& result, const Expected& expected, double tolerance = 0) {
  const std::vector<float> values = result.to_vector<float>();
  const std::int64_t columns = result.shape().back();
  for (std::int64_t i = 0; i < std::ssize(values); ++i) {
    const double wanted = expected(i / columns, i % columns);
    if (std::abs(values[i] - wanted) <= tolerance * std::abs(wanted)) continue;
    std::ostringstream text;
    text << what << " of shape " << result.shape() << " has " << values[i] << " at " << i << ", not " << wanted;
    throw std::runtime_error(text.str());
  }
}

template <typename Term>
double sum_of(std::int64_t count, const Term& term) {
  double total = 0;
  for (std::int64_t i = 0; i < count; ++i) total += term(i);
  return total;
}

struct Link {
  Tensor (*record)(const Tensor&, const Tensor&);
  float (*compute)(float, float);
};

const auto kLinks = std::to_array<Link>({
    {[](const Tensor& a, const Tensor& b) { return a + b; }, [](float a, float b) { return a + b; }},
    {[](const Tensor& a, const Tensor& b) { return b - a; }, [](float a, float b) { return b - a; }},
    {[](const Tensor& a, const Tensor& b) { return a * b; }, [](float a, float b) { return a * b; }},
    {[](const Tensor& a, const Tensor& b) { return maximum(a, b); }, [](float a, float b) { return std::max(a, b); }},
    {[](const Tensor& a, const Tensor& b) { return abs(a) - b; }, [](float a, float b) { return std::abs(a) - b; }},
});

}  // namespace

VariedWork::VariedWork(unsigned seed, std::int64_t most_elements)
    : random_(seed),
      most_elements_(most_elements),
      filters_(matrix(kMostFeatures, kChannels * kTaps)),
      survivors_(kSurvivors),
      step_(compile([](const Tensor& state, const Tensor& x) { return state * 2 + x; })) {}

void VariedWork::run_round() {
  constexpr std::array kKinds = {&VariedWork::new_chain,    &VariedWork::linear_layer,      &VariedWork::row_softmax,
                                 &VariedWork::convolution,  &VariedWork::compiled_steps,    &VariedWork::gradient,
                                 &VariedWork::running_sums, &VariedWork::replace_a_survivor};
  (this->*kKinds[round_++ % kKinds.size()])();
}

// Each power of two is as likely as the next.
std::int64_t VariedWork::size_up_to(std::int64_t most) {
  return std::llround(std::pow(static_cast<double>(most), std::uniform_real_distribution<>()(random_)));
}

VariedWork::Matrix VariedWork::matrix(std::int64_t rows, std::int64_t columns) {
  std::vector<float> values(rows * columns);
  for (float& value : values) value = static_cast<float>(random_() % 7) - 3;
  Tensor uploaded = tensor(values, {rows, columns});
  return {rows, columns, std::move(values), std::move(uploaded)};
}

VariedWork::Matrix VariedWork::any_matrix() {
  const std::int64_t columns = size_up_to(std::min<std::int64_t>(most_elements_, 2048));
  return matrix(size_up_to(most_elements_ / columns), columns);
}

// There are too many such chains for the kernel cache ever to have them all.
void VariedWork::new_chain() {
  const Matrix x = any_matrix();
  const Matrix row = matrix(1, x.columns);
  std::vector<Link> links(1 + (random_() % 8));
  Tensor result = flip(x.tensor, 0);
  for (Link& link : links) {
    link = kLinks[random_() % kLinks.size()];
    result = link.record(result, row.tensor);
  }
  check("a chain", result, [&](std::int64_t i, std::int64_t j) {
    float value = x.at(x.rows - 1 - i, j);
    for (const Link& link : links) value = link.compute(value, row.at(0, j));
    return value;
  });
}

void VariedWork::linear_layer() {
  const std::int64_t depth = size_up_to(kMostFeatures);
  const Matrix x = matrix(size_up_to(most_elements_ / kMostFeatures), depth);
  const Matrix w = matrix(depth, size_up_to(kMostFeatures));
  const Matrix bias = matrix(1, w.columns);
  check("a linear layer", relu(matmul(x.tensor, w.tensor) + bias.tensor), [&](std::int64_t i, std::int64_t j) {
    return std::max(0.0, bias.at(0, j) + sum_of(depth, [&](std::int64_t k) { return x.at(i, k) * w.at(k, j); }));
  });
}

// The tolerance is that of a sum of 2,048 terms in the worst order.
void VariedWork::row_softmax() {
  const Matrix x = any_matrix();
  double total = 0;
  const auto expected = [&](std::int64_t i, std::int64_t j) {
    if (j == 0) total = sum_of(x.columns, [&](std::int64_t k) { return std::exp(x.at(i, k)); });
    return std::exp(x.at(i, j)) / total;
  };
  check("a softmax", softmax(x.tensor), expected, (2048 + 32) * 0x1p-24);
}

void VariedWork::convolution() {
  const Matrix x = matrix(kChannels, kTaps + size_up_to(most_elements_ / kMostFeatures));
  const std::int64_t first = size_up_to(kMostFeatures) - 1;
  const Tensor w = reshape(slice(filters_.tensor, 0, first, {}), {-1, kChannels, kTaps});
  check("a convolution", conv1d(reshape(x.tensor, {1, kChannels, -1}), w), [&](std::int64_t i, std::int64_t j) {
    return sum_of(filters_.columns,
                  [&](std::int64_t k) { return filters_.at(first + i, k) * x.at(k / kTaps, j + (k % kTaps)); });
  });
}

void VariedWork::compiled_steps() {
  const Matrix x = any_matrix();
  Tensor state = x.tensor;
  for (int i = 0; i < 3; ++i) state = step_(std::move(state), x.tensor);
  check("a compiled function", state, [&](std::int64_t i, std::int64_t j) { return 15 * x.at(i, j); });
}

void VariedWork::gradient() {
  const std::int64_t depth = size_up_to(kMostFeatures);
  const Matrix x = matrix(size_up_to(most_elements_ / kMostFeatures), depth);
  const Matrix w = matrix(depth, size_up_to(kMostFeatures));
  const auto loss = [&](const Tensor& weights) { return sum(relu(matmul(x.tensor, weights))); };
  std::vector<bool> is_active(x.rows * w.columns);
  for (std::int64_t i = 0; i < std::ssize(is_active); ++i) {
    is_active[i] = sum_of(depth, [&](std::int64_t k) { return x.at(i / w.columns, k) * w.at(k, i % w.columns); }) > 0;
  }
  check("a gradient", grad(loss)(w.tensor), [&](std::int64_t k, std::int64_t j) {
    return sum_of(x.rows, [&](std::int64_t i) { return is_active[(i * w.columns) + j] ? x.at(i, k) : 0; });
  });
}

void VariedWork::running_sums() {
  const Matrix x = any_matrix();
  std::vector<std::int64_t> rows(size_up_to(x.rows));
  for (std::int64_t& row : rows) row = static_cast<std::int64_t>(random_()) % x.rows;
  float total = 0;
  check("a running sum", cumsum(take(x.tensor, tensor(rows), 0), 1),
        [&](std::int64_t i, std::int64_t j) { return total = (j == 0 ? 0 : total) + x.at(rows[i], j); });
}

// A survivor stays pending until it is replaced.
void VariedWork::replace_a_survivor() {
  Matrix& survivor = survivors_[random_() % survivors_.size()];
  if (survivor.tensor.defined()) {
    check("an old tensor", survivor.tensor, [&](std::int64_t i, std::int64_t j) { return survivor.at(i, j) + 1; });
  }
  survivor = any_matrix();
  survivor.tensor = survivor.tensor + 1;
}

}  // namespace sinter::test
