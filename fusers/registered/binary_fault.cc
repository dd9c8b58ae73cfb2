#include "fusers/registered/binary_fault.h"

#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

#include "runtime/cuda/ptx.h"

namespace sinter {
namespace {

// From the SPIR-V specification.
constexpr std::uint32_t kMagic = 0x07230203;
constexpr std::size_t kHeaderWords = 5;
constexpr std::uint32_t kOpEntryPoint = 15;
constexpr std::uint32_t kOpDecorate = 71;
constexpr std::uint32_t kDescriptorSet = 34;

bool is_spirv(const Bytes& code) {
  return code.size() >= 4 * kHeaderWords && code.size() % 4 == 0 &&
         std::memcmp(code.data(), &kMagic, sizeof kMagic) == 0;
}

std::string_view literal_string(std::span<const std::uint32_t> words) {
  const std::string_view padded(reinterpret_cast<const char*>(words.data()), words.size_bytes());
  return padded.substr(0, padded.find('\0'));
}

const char* spirv_fault(const KernelBinary& binary) {
  if (!is_spirv(binary.code)) return "its code is not SPIR-V";
  std::vector<std::uint32_t> words(binary.code.size() / 4);
  std::memcpy(words.data(), binary.code.data(), binary.code.size());
  bool has_entry = false;
  for (std::span<const std::uint32_t> rest = std::span(words).subspan(kHeaderWords); !rest.empty();) {
    const std::uint32_t op = rest[0] & 0xffff;
    const std::size_t length = rest[0] >> 16;
    if (length == 0 || length > rest.size()) return "its SPIR-V is cut short or damaged";
    if (op == kOpDecorate && length > 2 && rest[2] == kDescriptorSet) {
      return "its SPIR-V uses a descriptor; pass buffers by their addresses, in the push constants";
    }
    has_entry |= op == kOpEntryPoint && length > 3 && literal_string(rest.subspan(3, length - 3)) == binary.name;
    rest = rest.subspan(length);
  }
  return has_entry ? nullptr : "its SPIR-V has no entry of the binary's name";
}

const char* ptx_fault(const KernelBinary& binary) {
  const std::optional<int> parameters = cuda::ptx_parameter_count(binary.code, binary.name);
  if (!parameters) return "its PTX has no entry of the binary's name";
  // The driver is given one pointer, and would read one for each parameter.
  return *parameters > 1 ? "its PTX entry has several parameters; pass them as one struct" : nullptr;
}

}  // namespace

const char* binary_fault(const KernelBinary& binary, std::string_view backend) {
  if (backend == "vulkan") return spirv_fault(binary);
  if (backend == "cuda") return ptx_fault(binary);
  if (backend != "cpu") return nullptr;
  return is_spirv(binary.code) || cuda::ptx_target(binary.code).starts_with("sm_") ? "its code is for a GPU" : nullptr;
}

}  // namespace sinter
