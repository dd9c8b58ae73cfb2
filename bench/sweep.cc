#include "bench/sweep.h"

#include <cstdint>
#include <regex>
#include <stdexcept>

#include "bench/reference.h"
#include "sinter/sinter.h"

namespace bench {
namespace {

namespace st = sinter;

constexpr std::int64_t kInputBytes = std::int64_t{1} << 28;
// Powers of two, lengths just past them, and those of some models.
constexpr std::int64_t kLengths[] = {8,    13,   32,   49,    128,   197,   512,   768,    1025,
                                     4096, 4099, 8192, 16384, 16385, 32768, 50257, 131072, 262144};

Tensors softmax(const Tensors& in) { return {st::softmax(in[0], -1)}; }
Tensors layer_norm(const Tensors& in) { return {st::layer_norm(in[0], in[1], in[2])}; }

}  // namespace

std::vector<std::string> sweep_names() {
  std::vector<std::string> names;
  for (const std::string prefix : {"softmax:bf16:", "softmax:f32:", "layer_norm:bf16:", "layer_norm:f32:"}) {
    for (const std::int64_t length : kLengths) names.push_back(prefix + std::to_string(length));
  }
  return names;
}

Workload sweep_point(const std::string& name, double scale) {
  std::smatch parts;
  if (!std::regex_match(name, parts, std::regex("(softmax|layer_norm):(bf16|f32):([1-9][0-9]{0,7})"))) {
    throw std::invalid_argument("'" + name +
                                "' is no point of a sweep: write softmax or layer_norm, then bf16 or f32, " +
                                "then a row length of up to 8 digits, as in softmax:bf16:4097");
  }
  const st::DType dtype = parts[2] == "f32" ? st::f32 : st::bf16;
  const std::int64_t length = std::stoll(parts[3]);
  const Input rows{{scaled(kInputBytes / item_size(dtype) / length, scale), length}, dtype};
  const Input channels{{length}, dtype};
  if (parts[1] == "softmax") return {name, {rows}, softmax, reference::softmax};
  return {name, {rows, channels, channels}, layer_norm, reference::layer_norm};
}

}  // namespace bench
