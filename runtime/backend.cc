// Device names, and the choice of a backend by a device's kind.
#include "runtime/backend.h"

#include <charconv>
#include <ostream>
#include <string>

#include "absl/strings/str_cat.h"
#include "runtime/cpu/backend.h"
#include "runtime/cuda/backend.h"
#include "runtime/vulkan/backend.h"
#include "sinter/error.h"

namespace sinter {
namespace {

std::string name_of(DeviceKind kind) {
  if (kind == DeviceKind::kCpu) return "cpu";
  return kind == DeviceKind::kCuda ? "cuda" : "vulkan";
}

std::optional<int> parse_index(std::string_view digits) {
  int index = 0;
  const auto [stop, error] = std::from_chars(digits.begin(), digits.end(), index);
  if (error != std::errc() || stop != digits.end() || digits.front() == '-') return std::nullopt;
  return index;
}

}  // namespace

Device Device::parse(std::string_view text) {
  if (text == name_of(DeviceKind::kCpu)) return cpu();
  const std::size_t colon = text.find(':');
  const std::optional<int> number = colon == std::string_view::npos ? 0 : parse_index(text.substr(colon + 1));
  for (const DeviceKind gpu : {DeviceKind::kCuda, DeviceKind::kVulkan}) {
    if (number && text.substr(0, colon) == name_of(gpu)) return {gpu, *number};
  }
  throw Error(ErrorCode::kInvalidArgument,
              absl::StrCat("'", std::string(text), "' is not a device: write cpu, cuda, cuda:N, vulkan or vulkan:N"));
}

std::string to_string(Device device) {
  if (device == Device::cpu()) return name_of(device.kind);
  return absl::StrCat(name_of(device.kind), ":", device.index);
}

std::ostream& operator<<(std::ostream& out, Device device) { return out << to_string(device); }

std::vector<DeviceListing> list_devices(DeviceKind kind) {
  if (kind == DeviceKind::kCpu) return {{.device = Device::cpu()}};
  try {
    return kind == DeviceKind::kCuda ? cuda::list_devices() : vulkan::list_devices();
  } catch (const Error&) {
    return {};  // Opening a device of this kind gives the reason.
  }
}

std::unique_ptr<Backend> open_backend(Device device) {
  try {
    if (device.kind == DeviceKind::kCuda) return cuda::open_backend(device.index);
    if (device.kind == DeviceKind::kVulkan) return vulkan::open_backend(device.index);
    if (device.index != 0) throw Error(ErrorCode::kDeviceUnavailable, "the CPU is one device");
    return cpu::open_backend();
  } catch (const Error& error) {
    throw Error(ErrorCode::kDeviceUnavailable, absl::StrCat("cannot open ", to_string(device), ": ", error.what()));
  }
}

}  // namespace sinter
