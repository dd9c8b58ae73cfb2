// Runs an op of its own with a kernel of its own, on the default device, and checks it against the op's decomposition.
#include <sinter/sinter.h>

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <stdexcept>

#include "quantize.h"

namespace st = sinter;

int main() try {
  example::register_quantize_kernels();  // Before the first tensor op.
  const st::CustomOp quantize = example::define_quantize();

  const std::vector<st::Tensor> inputs = {st::random::normal({1000, 101}),
                                          st::tensor(std::vector<float>{-4, -2, -1, -0.3F, 0, 0.3F, 1, 2, 4}, {9})};
  st::eval(inputs);
  // Scaling by a power of two is exact, so the results must be equal, whoever fuses a multiply with an add.
  const st::OpAttributes attributes = {{"scale", 0.5}};

  const std::vector<st::Tensor> found = quantize(inputs, attributes);
  const st::Explanation explanation = st::explain(found);
  std::cout << explanation << '\n';
  if (std::ranges::count(explanation.segments, st::kKernelProvider, &st::ExplainedSegment::provider) != 1) {
    throw std::runtime_error("no kernel of quantize runs on " + to_string(st::default_device()));
  }
  st::eval(found);

  const std::vector<st::Tensor> expected = quantize.definition().decomposition(inputs, attributes);
  for (std::size_t i = 0; i < found.size(); ++i) {
    const std::string& name = quantize.definition().outputs[i];
    if (found[i].to_vector<float>() != expected[i].to_vector<float>()) {
      throw std::runtime_error("the kernel's " + name + " differs from the decomposition's");
    }
    std::cout << name << ": all " << found[i].size() << " elements equal the decomposition's\n";
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return EXIT_FAILURE;
}
