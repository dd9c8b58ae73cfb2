// MiniLM on the backend "blas", against the embeddings of sentence-transformers in the file that the argument names.
#include <sinter/safetensors.h>
#include <sinter/sinter.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <stdexcept>
#include <string>
#include <vector>

#include "blas.h"
#include "examples/embed/encoder.h"

namespace st = sinter;

namespace {

// The rounding of f32 through six layers, in embeddings of length 1.
constexpr float kMostDifference = 1e-5F;
// Six linear layers and the two products of attention, in each of six layers.
constexpr int kMatmuls = 48;

void require(bool condition, const std::string& failure) {
  if (!condition) throw std::runtime_error(failure);
}

// Every matmul goes to OpenBLAS, and every other op that computes goes to the CPU.
void check_plan(const st::Explanation& plan, st::Device device) {
  int matmuls = 0;
  for (const st::ExplainedSegment& segment : plan.segments) {
    const auto count =
        std::ranges::count(segment.nodes, st::Op::kMatmul, [&](st::NodeId id) { return plan.graph[id].op; });
    const bool is_blas = segment.device == to_string(device) && segment.summary.find("sgemm") != std::string::npos;
    require(count == 0 || is_blas, "a matmul runs on " + segment.device + ", in " + segment.provider);
    matmuls += static_cast<int>(count);
  }
  std::cout << matmuls << " matmuls on " << device << ", " << plan.moves.size() << " moves\n";
  require(matmuls == kMatmuls, "the model has " + std::to_string(kMatmuls) + " matmuls");
  require(!plan.routes.empty(), "nothing is routed");
  for (const st::ExplainedRoute& route : plan.routes) {
    require(route.device == st::Device::cpu(), route.lacking + " does not go to the CPU");
  }
}

}  // namespace

int main(int argc, char** argv) try {
  require(argc == 2, "usage: minilm_on_blas FIXTURE");
  if (!std::filesystem::exists(embed::default_model_folder() / "model.safetensors")) {
    const char* ci = std::getenv("CI");
    const bool may_skip = ci == nullptr || std::string(ci) != "true";
    require(false, std::string(may_skip ? "Skipped: " : "") + "the model is missing; run scripts/fetch-model");
  }
  const st::Device device = blas::register_backend();

  st::set_default_device(st::Device::cpu());
  const st::SafetensorsFile fixture(argv[1]);
  const st::Tensor expected = fixture.load("embeddings");
  std::vector<embed::Tokens> sentences(expected.shape()[0]);
  for (std::size_t i = 0; i < sentences.size(); ++i) {
    sentences[i] = fixture.load("ids." + std::to_string(i)).to_vector<std::int32_t>();
  }

  st::set_default_device(device);
  const embed::Encoder encoder(embed::default_model_folder());
  check_plan(st::explain(encoder.record(std::span(sentences).first(2))), device);
  const st::Tensor found = encoder.embed(sentences);
  require(found.device() == device, "the embeddings are on " + to_string(found.device()));

  const auto difference = st::max(st::abs(found.to(st::Device::cpu()) - expected)).item<float>();
  std::cout << "Greatest difference in " << sentences.size() << " embeddings: " << difference << '\n';
  return difference <= kMostDifference ? EXIT_SUCCESS : EXIT_FAILURE;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return EXIT_FAILURE;
}
