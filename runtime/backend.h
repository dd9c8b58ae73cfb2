// The registry of backends, as the runtime uses it. `sinter/backend.h` is the contract.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "ir/binary.h"
#include "sinter/backend.h"

namespace sinter {

/// What kernels need a buffer's address to be a multiple of, besides its element size. A GPU's vector accesses must be
/// aligned, and every kernel may take a zero from the lowest bit of an address.
constexpr std::uint64_t least_alignment(DeviceKind kind) { return kind == DeviceKind::kCpu ? 2 : 16; }

/// Refuses all later registrations.
void seal_backends();
/// Whether a backend could be registered under this name.
bool is_backend_name(const std::string& name);
/// The built-in kinds, then the registered ones.
std::vector<DeviceKind> device_kinds();

/// The usable devices of one kind, hardware first. Empty if the driver is missing.
std::vector<FoundDevice> list_devices(DeviceKind kind);
/// Throws `kDeviceUnavailable` with the reason: no driver, no such index, or a feature that the device lacks.
std::unique_ptr<Backend> open_backend(Device device);

}  // namespace sinter
