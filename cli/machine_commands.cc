// The commands that take no model.
#include <iomanip>
#include <iostream>

#include "cli/commands.h"
#include "cli/printable.h"
#include "cli/text.h"
#include "sinter/disk_cache.h"
#include "sinter/settings.h"

namespace sinter::cli {
namespace {

constexpr int kDeviceColumnWidth = 10;  // "vulkan:0", and a gap.

std::string usage_text(const DiskCacheUsage& usage) {
  return count_text(usage.plans, "plan") + " and " + count_text(usage.kernels, "kernel") + ", " +
         bytes_text(usage.bytes);
}

bool has_cache() {
  if (cache_dir().empty()) std::cout << "There is no cache folder, so nothing is kept on disk.\n";
  return !cache_dir().empty();
}

}  // namespace

void list_devices() {
  for (const Device device : devices()) {
    const DeviceProperties& known = properties(device);
    std::string text = known.name;
    if (!known.target.architecture.empty()) append_item(text, known.target.architecture);
    append_item(text, count_text(known.compute_units, device.kind == DeviceKind::kCpu ? "thread" : "compute unit"));
    if (known.is_software) append_item(text, "emulated on the host");
    if (device == default_device()) text += " (default)";
    std::cout << std::left << std::setw(kDeviceColumnWidth) << to_string(device) << printable(text) << '\n';
  }
}

void show_cache() {
  if (!has_cache()) return;
  const DiskCacheUsage usage = disk_cache_usage();
  std::cout << "folder  " << printable(cache_dir().string()) << "\nholds   " << usage_text(usage) << "\nlimit   "
            << bytes_text(limits().disk_cache_bytes) << '\n';
  if (!usage.is_trusted) std::cout << "unused  since it holds code, it must be yours, and writable by nobody else\n";
}

void clear_cache() {
  if (!has_cache()) return;
  const DiskCacheUsage removed = clear_disk_cache();
  std::cout << "Removed " << usage_text(removed) << ", from " << printable(cache_dir().string()) << '\n';
}

}  // namespace sinter::cli
