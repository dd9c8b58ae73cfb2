#include "tests/fuzz/samples.h"

#include <fstream>
#include <stdexcept>

#include "sinter/sinter.h"

namespace sinter::fuzz {
namespace {

Tensor on_host(const Shape& shape) { return tensor(std::vector<float>(element_count(shape), 1), shape); }

}  // namespace

void set_up() {
  set_default_device(Device::cpu());
  set_cache_dir({});
}

std::vector<DescribedProgram> sample_programs() {
  const Tensor x = on_host({2, 32});
  const Tensor bias = on_host({32});
  const Tensor indices = tensor(std::vector<std::int64_t>{1, 0});
  const QuantizedTensor weight = from_blocks(Bytes(block_bytes(QuantFormat::kQ8_0)), {1, 32}, QuantFormat::kQ8_0);

  const auto steps = compile([&](const Tensor& in) { return concat({fusion_barrier(in * bias * 3), flip(in)}); });
  const auto in_place = compile([](Tensor in) { return std::move(in) + random::uniform({2, 32}); });
  const auto products = compile([&](const Tensor& in) {
    return std::vector{softmax(matmul(in, matrix_transpose(in)), -1), linear(in, weight), in, bias};
  });
  const auto lookups = compile([](const Tensor& in, const Tensor& at) {
    return std::vector{argmax(take(in, at, 0), -1), scatter_add(at, 0, at, at), argsort(at), astype(at > 0, bf16)};
  });

  std::vector<DescribedProgram> programs;
  programs.push_back(
      describe_program({steps.trace(x), steps.trace(bias)}, {.input_names = {"x"}, .output_names = {"y"}}));
  programs.push_back(describe_program({in_place.trace(on_host({2, 32}))}, {}));
  programs.push_back(describe_program({products.trace(x)}, {.left_out = {{"bias", bias}}}));
  programs.push_back(describe_program({lookups.trace(x, indices)}, {}));
  return programs;
}

void write_file(const std::filesystem::path& path, std::string_view bytes) {
  std::ofstream file(path, std::ios::binary);
  if (!(file << bytes << std::flush)) throw std::runtime_error("cannot write " + path.string());
}

}  // namespace sinter::fuzz
