// Ops, compiled functions and gradients at random shapes, each checked against the host.
#pragma once

#include <cstdint>
#include <functional>
#include <random>
#include <vector>

#include "sinter/tensor.h"

namespace sinter::test {

/// It is used from one thread at a time.
class VariedWork {
 public:
  /// More than all that it holds between two rounds.
  static constexpr std::int64_t kMostHeldBytes = 12 << 20;

  /// No tensor has more than `most_elements`, but for the small weights.
  explicit VariedWork(unsigned seed, std::int64_t most_elements = 1 << 18);

  /// Does the next kind of work. Throws `std::runtime_error` if a result is wrong.
  void run_round();

 private:
  /// Small integers in f32, so that sums of their products are exact, and the tensor of them.
  struct Matrix {
    [[nodiscard]] float at(std::int64_t row, std::int64_t column) const { return values[(row * columns) + column]; }

    std::int64_t rows = 0;
    std::int64_t columns = 0;
    std::vector<float> values;
    Tensor tensor;
  };

  std::int64_t size_up_to(std::int64_t most);
  Matrix matrix(std::int64_t rows, std::int64_t columns);
  Matrix any_matrix();

  void new_chain();
  void linear_layer();
  void row_softmax();
  void convolution();
  void compiled_steps();
  void gradient();
  void running_sums();
  void replace_a_survivor();

  std::mt19937 random_;
  std::int64_t most_elements_;
  std::size_t round_ = 0;
  /// These last for many rounds: the one gathers repacked copies, and the others pin parts of the pool.
  Matrix filters_;
  std::vector<Matrix> survivors_;
  std::function<Tensor(Tensor&&, const Tensor&)> step_;
};

}  // namespace sinter::test
