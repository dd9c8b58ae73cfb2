// Descriptions that hold a kernel's code, in place of what it would be generated from.
#include "ir/binary.h"

#include <algorithm>
#include <array>

namespace sinter {
namespace {

// A generated kernel's description starts with the number of its expressions, which is never 0.
constexpr std::array kBinaryMark{std::byte{0}, std::byte{'B'}, std::byte{'I'}, std::byte{'N'}};

}  // namespace

Bytes describe_kernel(const KernelBinary& binary) {
  Bytes description = encode(binary);
  description.insert(description.begin(), kBinaryMark.begin(), kBinaryMark.end());
  return description;
}

std::optional<KernelBinary> described_binary(ByteView description) {
  if (!std::ranges::equal(description.first(std::min(description.size(), kBinaryMark.size())), kBinaryMark)) {
    return std::nullopt;
  }
  return decode<KernelBinary>(description.subspan(kBinaryMark.size()));
}

}  // namespace sinter
