// Assembling, loading and launching kernels.
#include "runtime/cuda/kernel.h"

#include <array>
#include <string>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "runtime/cuda/ptx.h"

namespace sinter::cuda {
namespace {

/// Room for the first few dozen of the assembler's complaints.
constexpr std::size_t kLogBytes = 4096;

// NOLINTNEXTLINE(performance-no-int-to-ptr)
void* as_option_value(std::uintptr_t number) { return reinterpret_cast<void*>(number); }

}  // namespace

Bytes assemble(const Context& context, const KernelBinary& binary) {
  const ContextScope scope(context);
  // The link writes to the log and to the option values for as long as it lives.
  std::array<char, kLogBytes + 1> log{};
  std::vector options{JitOption::kErrorLogBuffer, JitOption::kErrorLogBufferBytes};
  std::vector<void*> values{log.data(), as_option_value(kLogBytes)};
  // A link takes its target from the context unless it is told, and plain sm_90 has no wgmma.
  if (ptx_target(binary.code) == "sm_90a") {
    options.push_back(JitOption::kTarget);
    values.push_back(as_option_value(kJitTargetSm90a));
  }
  LinkHandle link = nullptr;
  driver().create_link(options.size(), options.data(), values.data(), &link);
  const absl::Cleanup destroy_link = [link] { driver().destroy_link.unchecked(link); };

  Bytes text = binary.code;
  text.push_back(std::byte{0});
  Status status = driver().add_to_link.unchecked(link, JitInput::kPtx, text.data(), text.size(), binary.name.c_str(), 0,
                                                 nullptr, nullptr);
  void* cubin = nullptr;
  std::size_t cubin_bytes = 0;
  if (status == Status::kSuccess) status = driver().complete_link.unchecked(link, &cubin, &cubin_bytes);
  if (status != Status::kSuccess) fail(status, "assembling kernel " + binary.name, log.data());
  const auto* first = static_cast<const std::byte*>(cubin);
  return {first, first + cubin_bytes};
}

ModuleKernel::ModuleKernel(const Context& context, const KernelBinary& binary)
    : context_(context),
      workgroup_size_(binary.workgroup_size),
      shared_bytes_(binary.shared_bytes),
      tensor_maps_(binary.tensor_maps),
      starts_early_(binary.starts_early) {
  const ContextScope scope(context_);
  driver().load_module(&module_, binary.code.data());
  absl::Cleanup unload = [this] { driver().unload_module.unchecked(module_); };
  driver().get_function(&function_, module_, binary.name.c_str());
  // Without this, static and dynamic shared memory together are held to 48 KiB.
  if (shared_bytes_ > 0) {
    const Status status = driver().set_function_attribute.unchecked(
        function_, FunctionAttribute::kMaxDynamicSharedBytes, static_cast<int>(shared_bytes_));
    if (status != Status::kSuccess) {
      fail(status, "giving kernel " + binary.name + " " + std::to_string(shared_bytes_) + " bytes of shared memory");
    }
  }
  std::move(unload).Cancel();
}

ModuleKernel::~ModuleKernel() {
  const ContextScope scope(context_);
  driver().unload_module.unchecked(module_);
}

void ModuleKernel::launch(StreamHandle stream, std::uint32_t groups, ByteView arguments) const {
  const ContextScope scope(context_);
  Parameters given = parameters(arguments);
  if (!starts_early_) {
    driver().launch(function_, groups, 1, 1, workgroup_size_, 1, 1, shared_bytes_, stream, given.pointers(), nullptr);
    return;
  }
  // Not in `Driver`: one that is too old for Hopper lacks it.
  static const Entry<const LaunchConfig*, FunctionHandle, void**, void**> launch_with{"cuLaunchKernelEx"};
  LaunchAttribute early{LaunchAttribute::Id::kProgrammaticStreamSerialization, {1}};
  const LaunchConfig config{{groups, 1, 1}, {workgroup_size_, 1, 1}, shared_bytes_, stream, &early, 1};
  launch_with(&config, function_, given.pointers(), nullptr);
}

}  // namespace sinter::cuda
