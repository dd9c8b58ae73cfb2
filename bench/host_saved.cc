#include "bench/host_saved.h"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <filesystem>
#include <optional>
#include <random>
#include <vector>

#include "bench/host_processes.h"
#include "bench/timing.h"
#include "examples/classify/resnet.h"
#include "sinter/sinter.h"

namespace bench {
namespace {

namespace fs = std::filesystem;
namespace st = sinter;
using st::Tensor;

using Logits = std::array<st::BFloat16, classify::kResNet50.classes>;

// Every process makes the same values, and needs no kernel for it.
Tensor noise(const st::Shape& shape, double amplitude, double level = 0) {
  std::vector<st::BFloat16> values(st::element_count(shape));
  std::minstd_rand generator(values.size());
  for (st::BFloat16& value : values) value = st::BFloat16(level + (amplitude * (std::ldexp(generator(), -30) - 1)));
  return st::tensor(values, shape);
}

Tensor make_image() { return noise({1, 3, 224, 224}, 1); }

// Of sizes that keep the activations from dying out and from growing without bound.
st::NamedTensors make_weights(const classify::ResNet& net) {
  st::NamedTensors weights;
  for (const auto& [name, shape] : net.parameters()) {
    const auto terms = static_cast<double>(st::element_count(shape)) / static_cast<double>(shape[0]);
    const bool is_factor = name.ends_with(".weight") || name.ends_with(".running_var");
    weights[name] = shape.size() > 1 ? noise(shape, std::sqrt(3 / terms)) : noise(shape, 0.1, is_factor ? 1 : 0);
  }
  return weights;
}

Logits read(const Tensor& output) {
  Logits logits;
  output.read(st::bf16, std::as_writable_bytes(std::span(logits)));
  return logits;
}

// Returns what the function itself gives.
Logits save(const fs::path& path) {
  st::remove_kernels("cublaslt");  // The file is planned without it.
  const classify::ResNet net(classify::kResNet50);
  const st::NamedTensors named = make_weights(net);
  std::vector<Tensor> weights;
  for (const classify::Parameter& parameter : net.parameters()) weights.push_back(named.at(parameter.name));
  const auto logits = st::compile([&](const Tensor& images) { return net(images, weights); });
  const Tensor image = make_image();
  st::save_program(path, logits.trace(image), {.left_out = named});
  return read(logits(image));
}

struct Start {
  double loading = 0;
  double first_result = 0;
  double next_result = 0;
  bool loaded_compiler = false;
  Logits logits{};

  [[nodiscard]] double total() const { return loading + first_result; }
};

Start start(const fs::path& path) {
  st::set_cache_dir("");
  const st::LoadProgramOptions options{.weights = make_weights(classify::ResNet(classify::kResNet50))};
  const Tensor image = make_image();
  st::synchronize();
  Start start;
  std::optional<st::Program> program;
  start.loading = seconds([&] { program = st::load_program(path, options); });
  start.first_result = seconds([&] { start.logits = read((*program)({image})[0]); });
  start.next_result = seconds([&] { read((*program)({image})[0]); });
  start.loaded_compiler = compiler_is_loaded();
  return start;
}

double megabytes(const fs::path& path) { return 1e-6 * static_cast<double>(fs::file_size(path)); }

fs::path library_path() {
  Dl_info library{};
  // A dtype's name lies in the library's own memory.
  if (dladdr(st::name(st::bf16).data(), &library) == 0) throw std::runtime_error("cannot find libsinter");
  return library.dli_fname;
}

}  // namespace

void saved_resnet() {
  std::puts("A saved ResNet-50 in bf16, on one image, in a new process with no cache and its weights on the device");
  const fs::path path = st::cache_dir() / "resnet50.sinter";
  const Logits expected = in_a_child("saving ResNet-50", [&] { return save(path); });
  const auto [least, most] = std::ranges::minmax(expected, {}, [](st::BFloat16 x) { return static_cast<float>(x); });
  if (const float range = static_cast<float>(most) - static_cast<float>(least); !std::isnormal(range)) {
    throw std::runtime_error("the logits are all alike or not finite, so comparing them would show nothing");
  }

  std::array<Start, 5> starts;
  for (Start& each : starts) {
    each = in_a_child("running the saved ResNet-50", [&] { return start(path); });
    if (each.loaded_compiler) throw std::runtime_error("the saved program loaded the compiler");
    if (!std::ranges::equal(each.logits, expected, {}, &st::BFloat16::bits, &st::BFloat16::bits)) {
      throw std::runtime_error("the saved program's logits are not those of the function");
    }
  }
  std::ranges::sort(starts, {}, &Start::total);
  const Start& median = starts[starts.size() / 2];
  const auto report = [](const char* name, double time) { std::printf("  %-20s %6.1f ms\n", name, 1e3 * time); };
  report("load_program", median.loading);
  report("first result", median.first_result);
  std::printf("  %-20s %6.1f ms, the median of %zu from %.1f to %.1f, with the same bits and without the compiler\n",
              "both", 1e3 * median.total(), starts.size(), 1e3 * starts.front().total(), 1e3 * starts.back().total());
  report("next result", median.next_result);
  std::printf("  %-20s %6.2f MB\n  %-20s %6.2f MB\n", "file", megabytes(path), "libsinter", megabytes(library_path()));
}

}  // namespace bench
