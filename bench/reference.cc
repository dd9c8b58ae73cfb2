#include "bench/reference.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <numbers>
#include <stdexcept>

namespace bench::reference {
namespace {

double mean(const Values& x) { return x.sum() / static_cast<double>(x.size()); }
double inverse_rms(const Values& x, double epsilon) { return 1 / std::sqrt(mean(x * x) + epsilon); }
Values standardized(const Values& x) { return (x - mean(x)) * inverse_rms(x - mean(x), 1e-5); }
Values silu(const Values& x) { return x / (1.0 + std::exp(-x)); }

Values gelu(const Values& x) {
  return 0.5 * x * (1.0 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
}

// The dot products of `x` with some rows of `matrix`.
Values dots(const Values& x, const HostTensor& matrix, const Positions& rows) {
  Values products(rows.size());
  for (std::size_t i = 0; i < rows.size(); ++i) products[i] = (x * matrix.row(rows[i])).sum();
  return products;
}

// Calls `verify` with short stretches of a flat tensor, its two ends among them.
template <typename Verify>
void for_stretches(const HostTensor& x, Verify verify) {
  const std::int64_t length = std::min<std::int64_t>(x.size(), 1024);
  for (const std::int64_t first : sample(x.size() - length + 1)) verify(sequence(first, length));
}

// Checks a grid of an output that has a row for each row of input 0, and a column for each row of `weight`.
template <typename Compute>
void expect_product(Check& check, const HostTensor& weight, Compute compute) {
  const Positions columns = sample(weight.rows());
  for (const std::int64_t row : sample(check.input(0).rows())) {
    check.expect(0, row * weight.rows() + columns, compute(check.input(0).row(row), columns));
  }
}

// `keys_of` gives the rows of the keys and the values that a row of the queries sees.
template <typename KeysOf>
void expect_attention(Check& check, KeysOf keys_of) {
  const HostTensor& q = check.input(0);
  for (const std::int64_t row : sample(q.rows())) {
    const Positions visible = keys_of(row);
    const Values p = probabilities(dots(q.row(row), check.input(1), visible) / std::sqrt(q.columns()));
    Values mixed(static_cast<std::size_t>(q.columns()));
    for (std::size_t i = 0; i < p.size(); ++i) mixed += p[i] * check.input(2).row(visible[i]);
    check.expect_row(0, row, mixed);
  }
}

}  // namespace

Values probabilities(const Values& x) {
  const Values weights = std::exp(x - x.max());
  return weights / weights.sum();
}

void copy(Check& check) {
  for_stretches(check.input(0), [&](const Positions& at) { check.expect(0, at, -check.input(0)[at]); });
}

void bias_gelu(Check& check) {
  const HostTensor& x = check.input(0);
  for (const std::int64_t row : sample(x.rows())) check.expect_row(0, row, gelu(x.row(row) + check.input(1).row(0)));
}

void swiglu(Check& check) {
  const HostTensor& x = check.input(0);
  const std::int64_t half = x.columns() / 2;
  for (const std::int64_t row : sample(x.rows())) {
    const Positions gate = sequence(row * x.columns(), half);
    check.expect_row(0, row, silu(x[gate]) * x[gate + half]);
  }
}

void rope(Check& check) {
  const HostTensor& x = check.input(0);
  const std::int64_t half = x.columns() / 2;
  for (const std::int64_t row : sample(x.rows())) {
    const std::int64_t token = row / x.shape()[2] % x.shape()[1];
    const Values cos = check.input(1).row(token);
    const Values sin = check.input(2).row(token);
    const Positions a = sequence(row * x.columns(), half);
    const Positions b = a + half;
    check.expect(0, a, x[a] * cos - x[b] * sin);
    check.expect(0, b, x[b] * cos + x[a] * sin);
  }
}

void adamw(Check& check) {
  for_stretches(check.input(0), [&](const Positions& at) {
    const Values g = check.input(1)[at];
    const Values m = 0.9 * check.input(2)[at] + 0.1 * g;
    const Values v = 0.999 * std::abs(check.input(3)[at]) + 0.001 * g * g;
    check.expect(0, at, check.input(0)[at] * 0.9999 - 1e-3 * m / (std::sqrt(v) + 1e-8));
    check.expect(1, at, m);
    check.expect(2, at, v);
  });
}

void transpose_add(Check& check) {
  const HostTensor& b = check.input(1);
  for (const std::int64_t row : sample(b.columns())) {
    check.expect_row(0, row, check.input(0).row(row) + b[sequence(row, b.rows(), b.columns())]);
  }
}

void many_small(Check& check) {
  const std::size_t count = check.input_count() / 2;
  for (std::size_t i = 0; i < count; ++i) {
    check.expect_row(i, 0, check.input(i).row(0) - 0.01 * check.input(count + i).row(0));
  }
}

void mse(Check& check) {
  const HostTensor& a = check.input(0);
  const HostTensor& b = check.input(1);
  double total = 0;
  for (std::int64_t i = 0; i < a.size(); ++i) {
    const double difference = a[i] - b[i];
    total += difference * difference;
  }
  check.expect_row(0, 0, {total / static_cast<double>(a.size())});
}

void column_dot(Check& check) {
  const HostTensor& a = check.input(0);
  const Positions columns = sample(a.columns());
  Values totals(columns.size());
  for (std::int64_t row = 0; row < a.rows(); ++row) {
    const Positions at = row * a.columns() + columns;
    totals += a[at] * check.input(1)[at];
  }
  check.expect(0, columns, totals);
}

void softmax(Check& check) {
  const HostTensor& x = check.input(0);
  for (const std::int64_t row : sample(x.rows())) check.expect_row(0, row, probabilities(x.row(row)));
}

void layer_norm(Check& check) {
  for (const std::int64_t row : sample(check.input(0).rows())) {
    check.expect_row(0, row, standardized(check.input(0).row(row)) * check.input(1).row(0) + check.input(2).row(0));
  }
}

void add_rms_norm(Check& check) {
  for (const std::int64_t row : sample(check.input(0).rows())) {
    const Values h = check.input(0).row(row) + check.input(1).row(row);
    check.expect_row(0, row, h);
    check.expect_row(1, row, h * inverse_rms(h, 1e-6) * check.input(2).row(0));
  }
}

void layer_norm_grad(Check& check) {
  const HostTensor& x = check.input(0);
  const HostTensor& dy = check.input(1);
  for (const std::int64_t row : sample(x.rows())) {
    const Values centred = x.row(row) - mean(x.row(row));
    const double rstd = inverse_rms(centred, 1e-5);
    const Values y = centred * rstd;
    const Values g = dy.row(row) * check.input(2).row(0);
    check.expect_row(0, row, rstd * (g - mean(g) - y * mean(g * y)));
  }
  // A column's sum needs the statistics of every row, so this is one plain pass over x.
  const Positions columns = sample(x.columns());
  const auto length = static_cast<double>(x.columns());
  Values dgain(columns.size());
  Values dbias(columns.size());
  for (std::int64_t first = 0; first < x.size(); first += x.columns()) {
    double average = 0;
    double squares = 0;
    for (std::int64_t i = first; i < first + x.columns(); ++i) {
      const double value = x[i];
      average += value;
      squares += value * value;
    }
    average /= length;
    const Positions at = first + columns;
    dgain += dy[at] * (x[at] - average) / std::sqrt(squares / length - average * average + 1e-5);
    dbias += dy[at];
  }
  check.expect(1, columns, dgain);
  check.expect(2, columns, dbias);
}

void cross_entropy_grad(Check& check) {
  for (const std::int64_t row : sample(check.input(0).rows())) {
    const auto label = static_cast<std::size_t>(check.input(1)[row]);
    Values p = probabilities(check.input(0).row(row));
    if (label >= p.size()) throw std::runtime_error("a random label is out of range");
    check.expect_row(0, row, {-std::log(p[label])});
    p[label] -= 1;
    check.expect_row(1, row, p);
  }
}

void group_norm_silu(Check& check) {
  const HostTensor& x = check.input(0);
  const std::int64_t pixels = x.shape()[2] * x.shape()[3];
  const std::int64_t length = x.shape()[1] / kGroups * pixels;
  for (const std::int64_t group : sample(x.size() / length)) {
    const Positions at = sequence(group * length, length);
    const Positions channel = at / pixels % x.shape()[1];
    check.expect(0, at, silu(standardized(x[at]) * check.input(1)[channel] + check.input(2)[channel]));
  }
}

void matmul(Check& check) {
  const HostTensor& weight = check.input(1);
  expect_product(check, weight, [&](const Values& x, const Positions& columns) { return dots(x, weight, columns); });
}

void linear_gelu(Check& check) {
  expect_product(check, check.input(1), [&](const Values& x, const Positions& columns) {
    return gelu(dots(x, check.input(1), columns) + check.input(2)[columns]);
  });
}

void gated_mlp(Check& check) {
  expect_product(check, check.input(1), [&](const Values& x, const Positions& columns) -> Values {
    return silu(dots(x, check.input(1), columns)) * dots(x, check.input(2), columns);
  });
}

void norm_gemv(Check& check) {
  expect_product(check, check.input(2), [&](const Values& x, const Positions& columns) {
    return dots(x * inverse_rms(x, 1e-6) * check.input(1).row(0), check.input(2), columns);
  });
}

void attention(Check& check) {
  const std::int64_t length = check.input(0).shape()[2];
  expect_attention(check, [&](std::int64_t row) { return sequence(row - row % length, row % length + 1); });
}

void attention_decode(Check& check) {
  const auto& cache = check.input(1).shape();
  const std::int64_t group = check.input(0).shape()[1] / cache[1];
  expect_attention(check, [&](std::int64_t row) { return sequence(row / group * cache[2], cache[2]); });
}

}  // namespace bench::reference
