// Mapping a kernel's code, and the scratch that each thread lends to it.
#include "runtime/cpu/kernel.h"

#include <sys/mman.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <system_error>
#include <vector>

#include "absl/strings/str_cat.h"
#include "sinter/error.h"

namespace sinter::cpu {
namespace {

/// What `KernelBinary` promises of scratch.
constexpr std::size_t kScratchAlignment = 64;

struct alignas(kScratchAlignment) ScratchLine {
  std::array<std::byte, kScratchAlignment> bytes;
};

void* thread_scratch(std::size_t bytes) {
  thread_local std::vector<ScratchLine> lines;
  if (lines.size() * sizeof(ScratchLine) < bytes) lines.resize(bytes / sizeof(ScratchLine) + 1);
  return lines.data();
}

Error mapping_error(const KernelBinary& binary, int number) {
  return {number == ENOMEM ? ErrorCode::kOutOfMemory : ErrorCode::kDeviceFailure,
          absl::StrCat("cannot map the code of kernel ", binary.name, ": ", std::generic_category().message(number))};
}

}  // namespace

MappedKernel::MappedKernel(const KernelBinary& binary)
    : code_bytes_(binary.code.size()), scratch_bytes_(binary.shared_bytes) {
  if (binary.entry_offset >= code_bytes_) {
    throw Error(ErrorCode::kDeviceFailure, absl::StrCat("the entry of kernel ", binary.name, " is outside its code"));
  }
  pages_ = mmap(nullptr, code_bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages_ == MAP_FAILED) throw mapping_error(binary, errno);
  std::memcpy(pages_, binary.code.data(), code_bytes_);
  if (mprotect(pages_, code_bytes_, PROT_READ | PROT_EXEC) != 0) {
    const int number = errno;
    munmap(pages_, code_bytes_);
    throw mapping_error(binary, number);
  }
  char* code = static_cast<char*>(pages_);
  __builtin___clear_cache(code, code + code_bytes_);
  entry_ = reinterpret_cast<CpuEntry>(code + binary.entry_offset);
}

MappedKernel::~MappedKernel() { munmap(pages_, code_bytes_); }

void MappedKernel::run(const void* arguments, std::uint32_t first, std::uint32_t last) const {
  void* scratch = thread_scratch(scratch_bytes_);
  for (std::uint32_t workgroup = first; workgroup < last; ++workgroup) entry_(arguments, workgroup, scratch);
}

}  // namespace sinter::cpu
