#include "tensor/kernel_listing.h"

#include <map>
#include <optional>
#include <vector>

#include "ir/binary.h"
#include "passes/explanation/kernel_text.h"

namespace sinter {
namespace {

ExplainedKernel ptx_of(const KernelBinary& binary) {
  return {binary.name, std::string(reinterpret_cast<const char*>(binary.code.data()), binary.code.size())};
}

}  // namespace

void list_kernels(Explanation& explanation, DeviceContext& device, const Plan& plan) {
  const bool is_ptx = device.properties().target.kind == DeviceKind::kCuda;
  // The layers of a model share their kernels, so each is written once.
  std::map<Bytes, ExplainedKernel> listings;
  std::vector<Bytes> to_compile;
  for (const Step& step : plan.steps) {
    for (const Bytes& description : step.operation->kernels()) {
      const auto [listing, is_new] = listings.try_emplace(description);
      if (!is_new) continue;
      if (const std::optional<KernelBinary> own = described_binary(description)) {
        listing->second = is_ptx ? ptx_of(*own) : ExplainedKernel{own->name};
      } else if (is_ptx) {
        to_compile.push_back(description);
      } else {
        const auto kernel = decode<KernelDescription>(description);
        listing->second = {kernel_name(kernel), kernel_text(kernel)};
      }
    }
  }
  for (const auto& [description, finalized, generated] : device.kernels().compile_to_save(to_compile)) {
    listings[description] = ptx_of(generated.code.empty() ? finalized : generated);
  }
  for (std::size_t i = 0; i < plan.steps.size(); ++i) {
    for (const Bytes& description : plan.steps[i].operation->kernels()) {
      explanation.segments[i].kernels.push_back(listings[description]);
    }
  }
}

}  // namespace sinter
