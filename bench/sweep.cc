#include "bench/sweep.h"

#include <cstdint>
#include <regex>
#include <stdexcept>

#include "bench/minilm.h"
#include "bench/reference.h"
#include "sinter/sinter.h"

namespace bench {
namespace {

namespace st = sinter;

constexpr std::int64_t kInputBytes = std::int64_t{1} << 28;
constexpr double kMostFlops = 1e18;
// Powers of two, lengths just past them, and those of some models.
constexpr std::int64_t kLengths[] = {8,    13,   32,   49,    128,   197,   512,   768,    1025,
                                     4096, 4099, 8192, 16384, 16385, 32768, 50257, 131072, 262144};
// Linear layers of well-known models, as tokens x inputs x outputs.
constexpr const char* kLayers[] = {
    "4096x768x2304",  "4096x768x768",    "4096x768x3072",   "4096x3072x768",  // BERT-base, 32 sentences of 128.
    "32768x384x1536", "32768x1536x384",                                       // MiniLM, 256 of them.
    "6304x1024x4096", "6304x4096x1024",                                       // ViT-L, 32 images.
    "2048x4096x6144", "2048x4096x14336", "2048x14336x4096",                   // Llama 3 8B, a prompt.
    "16x4096x6144",   "64x4096x14336",   "64x14336x4096",   "256x4096x4096",  // The same, decoding in batches.
    "1024x768x50257",                                                         // GPT-2's head.
    "1500x1280x5120",                                                         // Whisper large's encoder.
    "8192x320x2560",                                                          // Stable Diffusion's first block.
    "100352x512x128",                                                         // A 1x1 convolution of ResNet-50.
    "768x32768x768",                                                          // A weight's gradient in BERT-base.
};

Tensors softmax(const Tensors& in) { return {st::softmax(in[0], -1)}; }
Tensors layer_norm(const Tensors& in) { return {st::layer_norm(in[0], in[1], in[2])}; }
Tensors matmul(const Tensors& in) { return {st::linear(in[0], in[1])}; }

}  // namespace

std::vector<std::string> sweep_names() {
  std::vector<std::string> names;
  for (const std::string prefix : {"softmax:bf16:", "softmax:f32:", "layer_norm:bf16:", "layer_norm:f32:"}) {
    for (const std::int64_t length : kLengths) names.push_back(prefix + std::to_string(length));
  }
  return names;
}

std::vector<std::string> layer_names() {
  std::vector<std::string> names;
  for (const char* size : kLayers) names.push_back(std::string("matmul:bf16:") + size);
  return names;
}

Workload sweep_point(const std::string& name, double scale) {
  std::smatch parts;
  const std::regex form(
      "(softmax|layer_norm|minilm|matmul):(bf16|f32):([1-9][0-9]{0,7})(?:x([1-9][0-9]{0,7})x([1-9][0-9]{0,7}))?");
  if (!std::regex_match(name, parts, form) || parts[4].matched != (parts[1] == "matmul")) {
    throw std::invalid_argument(
        "'" + name + "' is no point of a sweep: write an op, then bf16 or f32, then sizes of up to " +
        "8 digits, as in softmax:bf16:4097, layer_norm:f32:49, matmul:f32:128x384x1536 or minilm:f32:8");
  }
  const st::DType dtype = parts[2] == "f32" ? st::f32 : st::bf16;
  if (parts[1] == "minilm") return minilm_workload(name, dtype, std::stoll(parts[3]), scale);
  if (parts[1] == "matmul") {
    const std::int64_t rows = scaled(std::stoll(parts[3]), scale);
    const std::int64_t depth = std::stoll(parts[4]);
    const std::int64_t columns = std::stoll(parts[5]);
    if (2.0 * static_cast<double>(rows * depth) * static_cast<double>(columns) > kMostFlops) {
      throw std::invalid_argument("'" + name + "' is too large for any device");
    }
    return {name,
            {{{rows, depth}, dtype}, {{columns, depth}, dtype, 0.02}},
            matmul,
            reference::matmul,
            2 * rows * depth * columns};
  }
  const std::int64_t length = std::stoll(parts[3]);
  const Input rows{{scaled(kInputBytes / item_size(dtype) / length, scale), length}, dtype};
  const Input channels{{length}, dtype};
  if (parts[1] == "softmax") return {name, {rows}, softmax, reference::softmax};
  return {name, {rows, channels, channels}, layer_norm, reference::layer_norm};
}

}  // namespace bench
