#include "fusers/registered/kernel_registry.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "fusers/registered/binary_fault.h"
#include "ir/archive.h"
#include "runtime/backend.h"
#include "runtime/interface_version.h"

namespace sinter {
namespace {

[[noreturn]] void refuse(ErrorCode code, std::string_view action, std::string_view name, const std::string& reason) {
  throw Error(code, absl::StrCat("cannot ", std::string(action), " the kernel \"", std::string(name), "\": ", reason));
}

const char* fault_of(const HostCode& code) { return code.run ? nullptr : "it has no code"; }
const char* fault_of(const LibraryCode& code) { return code.enqueue ? nullptr : "it has no code"; }
const char* fault_of(const DeviceCode& code) {
  if (code.binary.code.empty() || code.binary.name.empty()) return "its binary needs code, and the name of its entry";
  if (code.binary.workgroup_size == 0) return "its workgroup size is 0";
  return code.launch ? nullptr : "it has no launch function";
}

// Null if the kernel is complete.
const char* find_fault(const Kernel& kernel) {
  if (kernel.name.empty() || kernel.op.empty() || kernel.backend.empty()) return "it needs a name, an op and a backend";
  if (!is_backend_name(kernel.backend))
    return "a backend's name has lower-case letters, digits and underscores, as \"cuda\"";
  if (kernel.dtypes.empty() || !std::ranges::all_of(kernel.dtypes, is_valid)) return "it needs its inputs' dtypes";
  if (!std::isfinite(kernel.efficiency) || kernel.efficiency <= 0) return "its efficiency is not a positive number";
  if (std::set(kernel.outputs.begin(), kernel.outputs.end()).size() != kernel.outputs.size()) {
    return "two of its outputs have one name";
  }
  if (const std::optional<Op> op = primitive_named(kernel.op)) {
    if (op == Op::kInput || info(*op).op_class == OpClass::kNamed) return "its op computes nothing";
    const int operands = info(*op).operands;
    if (operands >= 0 && std::ssize(kernel.dtypes) != std::max(operands, 1)) return "it needs a dtype for each input";
  }
  const bool is_gpu = kernel.backend == "cuda" || kernel.backend == "vulkan";
  if (is_gpu && std::holds_alternative<HostCode>(kernel.code)) {
    return "a host function cannot reach a GPU's memory; register it for \"cpu\"";
  }
  if ((kernel.backend == "cpu" || kernel.backend == "vulkan") && std::holds_alternative<LibraryCode>(kernel.code)) {
    return "its backend has no stream to give a library";
  }
  if (const char* fault = std::visit([](const auto& code) { return fault_of(code); }, kernel.code)) return fault;
  const auto* device_code = std::get_if<DeviceCode>(&kernel.code);
  return device_code != nullptr ? binary_fault(device_code->binary, kernel.backend) : nullptr;
}

}  // namespace

std::optional<Op> primitive_named(std::string_view name) {
  const auto* op = std::ranges::find(kAllOps, name, [](Op each) { return info(each).name; });
  return op == std::end(kAllOps) ? std::nullopt : std::optional(*op);
}

std::string dtypes_text(const std::vector<DType>& dtypes) {
  return absl::StrCat("(", absl::StrJoin(dtypes, ", ", [](std::string* out, DType dtype) { out->append(name(dtype)); }),
                      ")");
}

void KernelRegistry::add(const Kernel& kernel) {
  check_interface_version("kernel", kernel.interface_version, kKernelInterfaceVersion);
  auto own = std::make_shared<const Kernel>(kernel);  // Copying its functions runs the user's code.
  const std::lock_guard lock(mutex_);
  require_unsealed("register", kernel.name);
  if (const char* fault = find_fault(kernel)) refuse(ErrorCode::kInvalidArgument, "register", kernel.name, fault);
  const auto key = [](const Kernel& k) { return std::tie(k.name, k.op, k.backend, k.dtypes); };
  if (std::ranges::any_of(kernels_, [&](const auto& other) { return key(*other) == key(kernel); })) {
    refuse(
        ErrorCode::kDuplicateKernel, "register", kernel.name,
        absl::StrCat("there is one of that name for ", kernel.op, dtypes_text(kernel.dtypes), " on ", kernel.backend));
  }
  if (!primitive_named(kernel.op)) has_named_ops_ = true;
  kernels_.push_back(std::move(own));
}

void KernelRegistry::remove(std::string_view name) {
  const KernelList before = all();  // Outlives the lock, since destroying a kernel runs the user's code.
  const std::lock_guard lock(mutex_);
  require_unsealed("remove", name);
  std::erase_if(kernels_, [&](const auto& kernel) { return kernel->name == name; });
}

void KernelRegistry::seal() {
  const std::lock_guard lock(mutex_);
  sealed_ = true;
}

KernelList KernelRegistry::all() const {
  const std::lock_guard lock(mutex_);
  return kernels_;
}

KernelList KernelRegistry::find(std::string_view op, std::optional<std::string_view> backend,
                                const std::optional<std::vector<DType>>& dtypes) const {
  KernelList found;
  const std::lock_guard lock(mutex_);
  std::ranges::copy_if(kernels_, std::back_inserter(found), [&](const auto& kernel) {
    return kernel->op == op && (!backend || kernel->backend == *backend) && (!dtypes || kernel->dtypes == *dtypes);
  });
  return found;
}

Bytes KernelRegistry::identity() const {
  ArchiveWriter write;
  for (const auto& k : all()) {
    write(k->op, k->name, k->backend, k->dtypes, k->outputs, k->efficiency, k->reads_views, k->revision,
          k->available != nullptr, k->refuse != nullptr, k->seconds != nullptr);
  }
  return write.take();
}

bool KernelRegistry::is_available(const Kernel& kernel) const {
  if (!kernel.available || kernel.available()) return true;
  const std::lock_guard lock(mutex_);
  absent_.insert(&kernel);
  return false;
}

std::vector<std::uint32_t> KernelRegistry::found_absent() const {
  std::vector<std::uint32_t> positions;
  const std::lock_guard lock(mutex_);
  for (std::uint32_t i = 0; i < kernels_.size(); ++i) {
    if (absent_.contains(kernels_[i].get())) positions.push_back(i);
  }
  return positions;
}

bool KernelRegistry::are_absent(std::span<const std::uint32_t> positions) const {
  const KernelList kernels = all();
  return std::ranges::none_of(positions, [&](std::uint32_t i) { return is_available(*kernels.at(i)); });
}

void KernelRegistry::require_unsealed(std::string_view action, std::string_view name) const {
  if (!sealed_) return;
  refuse(ErrorCode::kServiceRunning, action, name,
         "the execution service is already running. Register and remove kernels at the start of the program, before "
         "the first tensor op");
}

}  // namespace sinter
