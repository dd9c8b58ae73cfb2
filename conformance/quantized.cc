// The block formats that a backend declares, each against the interpreter.
#include "sinter/quantized.h"

#include <algorithm>
#include <random>

#include "conformance/check.h"
#include "conformance/reference/expectation.h"
#include "sinter/backend.h"

namespace sinter::conformance {
namespace {

// Two panels, the second of them not full, and several blocks of any format.
constexpr std::int64_t kRows = 19;
constexpr std::int64_t kLength = 512;

// Any bytes are blocks. Among their scales are subnormals, infinities and NaNs.
QuantizedTensor random_blocks(QuantFormat format, Device device) {
  std::mt19937 engine(static_cast<unsigned>(format));
  std::vector<std::byte> blocks(kRows * kLength / block_elements(format) * block_bytes(format));
  for (std::byte& byte : blocks) byte = static_cast<std::byte>(engine());
  return from_blocks(blocks, {kRows, kLength}, format, device);
}

void check_format(Device device, const std::string& declared) {
  const auto* format = std::ranges::find(kAllQuantFormats, declared, [](QuantFormat each) { return name(each); });
  require(format != std::end(kAllQuantFormats), "\"", declared, "\" is declared, but no format has that name");
  std::vector<Tensor> results;
  for (const DType dtype : {f16, bf16, f32, f64}) {
    if (!capabilities(device).ops.contains(Op::kView, dtype)) continue;
    results.push_back(dequantize(random_blocks(*format, device), dtype));
  }
  require(!results.empty(), "\"", declared, "\" is declared, but no view in a floating dtype is");
  const Expectation expected(results);
  for (std::size_t i = 0; i < results.size(); ++i) {
    const std::string mismatches = expected.mismatches(i, results[i]);
    require(mismatches.empty(), declared, " to ", results[i].dtype(), ": ", mismatches);
  }
}

}  // namespace

void check_quantized_formats(Report& report) {
  run_check(report, "quantized_formats", [&] {
    for (const std::string& format : capabilities(report.device).quantized_formats) check_format(report.device, format);
  });
}

}  // namespace sinter::conformance
