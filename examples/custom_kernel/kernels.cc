// The op's kernels: a host function, and the launch that quantize.ptx and quantize.comp share.
#include <sinter/kernel.h>

#include <cmath>
#include <limits>
#include <string_view>
#include <utility>

#include "quantize.h"

namespace example {
namespace {

namespace st = sinter;

constexpr std::uint32_t kWorkgroupSize = 128;  // As in quantize.comp.
constexpr std::int64_t kMostLevels = 256;      // Each thread tries them all in turn.

// The PTX and the shader read these at the same offsets.
struct Arguments {
  st::Address x;
  st::Address levels;
  st::Address code;
  st::Address error;
  std::uint32_t count;
  std::uint32_t level_count;
  float scale;
  std::uint32_t padding = 0;
};
static_assert(sizeof(Arguments) == 48);

Arguments arguments_of(const st::KernelCall& call, const st::KernelBuffers& buffers) {
  return {.x = buffers.inputs[0],
          .levels = buffers.inputs[1],
          .code = buffers.outputs[0],
          .error = buffers.outputs[1],
          .count = static_cast<std::uint32_t>(st::element_count(call.inputs[0].shape)),
          .level_count = static_cast<std::uint32_t>(call.inputs[1].shape[0]),
          .scale = static_cast<float>(call.attributes.number("scale"))};
}

// The decomposition runs what the kernels refuse.
std::optional<std::string> refuse(const st::KernelCall& call, const st::DeviceProperties& /*device*/) {
  if (call.inputs[1].shape[0] > kMostLevels) return "there are over " + std::to_string(kMostLevels) + " levels";
  if (st::element_count(call.inputs[0].shape) > std::numeric_limits<std::int32_t>::max()) return "x is too long";
  return std::nullopt;
}

void run_on_host(const st::KernelCall& call, const st::KernelBuffers& buffers) {
  const Arguments arguments = arguments_of(call, buffers);
  for (std::uint32_t i = 0; i < arguments.count; ++i) {
    const auto error_of = [&](std::uint32_t level) {
      return arguments.x.as<const float>()[i] - arguments.levels.as<const float>()[level] * arguments.scale;
    };
    std::uint32_t best = 0;
    for (std::uint32_t level = 1; level < arguments.level_count; ++level) {
      if (std::abs(error_of(level)) < std::abs(error_of(best))) best = level;
    }
    arguments.code.as<std::int32_t>()[i] = static_cast<std::int32_t>(best);
    arguments.error.as<float>()[i] = error_of(best);
  }
}

// One thread to an element.
st::KernelLaunch launch(const st::KernelCall& call, const st::KernelBuffers& buffers) {
  const Arguments arguments = arguments_of(call, buffers);
  return {.groups = (arguments.count + kWorkgroupSize - 1) / kWorkgroupSize,
          .arguments = st::argument_block(arguments)};
}

st::DeviceCode device_code(const char* entry, st::ByteView code) {
  return {.binary = {.name = entry, .code = {code.begin(), code.end()}, .workgroup_size = kWorkgroupSize},
          .launch = launch};
}

void add_kernel(const char* name, const char* backend, decltype(st::Kernel::code) code) {
  st::register_kernel({.op = kQuantize,
                       .name = name,
                       .backend = backend,
                       .dtypes = {st::f32, st::f32},
                       .outputs = {"code", "error"},
                       .code = std::move(code),
                       .refuse = refuse});
}

}  // namespace

void register_quantize_kernels() {
  add_kernel("quantize_host", "cpu", st::HostCode{run_on_host});

  constexpr std::string_view kPtx =
#include "quantize.ptx.inc"
      ;
  add_kernel("quantize_ptx", "cuda", device_code("quantize", std::as_bytes(std::span(kPtx))));

#ifdef HAVE_SPIRV
  constexpr std::uint32_t kSpirv[] = {
#include "quantize.spv.inc"
  };
  add_kernel("quantize_spirv", "vulkan", device_code("main", std::as_bytes(std::span(kSpirv))));
#endif
}

}  // namespace example
