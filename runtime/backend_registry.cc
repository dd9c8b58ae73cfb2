// The backends by kind and by name, and with them the names of devices.
#include <algorithm>
#include <charconv>
#include <limits>
#include <mutex>
#include <ostream>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "runtime/backend.h"
#include "runtime/cpu/backend.h"
#include "runtime/cuda/backend.h"
#include "runtime/interface_version.h"
#include "runtime/vulkan/backend.h"
#include "sinter/error.h"

namespace sinter {
namespace {

class BuiltinFactory final : public BackendFactory {
 public:
  using Find = std::vector<FoundDevice> (*)();
  using Open = std::unique_ptr<Backend> (*)(int);

  BuiltinFactory(const char* name, Find find, Open open) : name_(name), find_(find), open_(open) {}

  [[nodiscard]] std::string name() const override { return name_; }
  [[nodiscard]] std::vector<FoundDevice> find_devices() const override { return find_(); }
  [[nodiscard]] std::unique_ptr<Backend> open(int index) const override { return open_(index); }

 private:
  const char* name_;
  Find find_;
  Open open_;
};

struct Registry {
  Registry() {
    const auto add = [this](const char* name, BuiltinFactory::Find find, BuiltinFactory::Open open) {
      names.emplace_back(name);
      factories.push_back(std::make_shared<BuiltinFactory>(name, find, open));
    };
    add("cpu", cpu::list_devices, cpu::open_backend);
    add("cuda", cuda::list_devices, [](int index) { return cuda::open_backend(index); });
    add("vulkan", vulkan::list_devices, vulkan::open_backend);
  }

  std::mutex mutex;
  /// Both by kind.
  std::vector<std::string> names;
  std::vector<std::shared_ptr<const BackendFactory>> factories;
  bool sealed = false;
};

Registry& registry() {
  static auto* const instance = new Registry;  // Tensors may outlive `main`.
  return *instance;
}

// Null for a kind that nobody has registered.
std::shared_ptr<const BackendFactory> factory_of(DeviceKind kind) {
  const std::lock_guard lock(registry().mutex);
  const auto index = static_cast<std::size_t>(kind);
  return index < registry().factories.size() ? registry().factories[index] : nullptr;
}

std::optional<int> parse_index(std::string_view digits) {
  int index = 0;
  const auto [stop, error] = std::from_chars(digits.begin(), digits.end(), index);
  if (error != std::errc() || stop != digits.end() || digits.front() == '-') return std::nullopt;
  return index;
}

}  // namespace

bool is_backend_name(const std::string& name) {
  const auto is_allowed = [](char c) { return absl::ascii_islower(c) || absl::ascii_isdigit(c) || c == '_'; };
  return !name.empty() && std::ranges::all_of(name, is_allowed);
}

DeviceKind register_backend(std::shared_ptr<const BackendFactory> factory) {
  if (!factory) throw Error(ErrorCode::kInvalidArgument, "cannot register a null backend");
  check_interface_version("backend", factory->interface_version(), kBackendInterfaceVersion);
  std::string name = factory->name();  // The backend's own code runs outside the lock.
  const auto require = [&](bool condition, ErrorCode code, const char* reason) {
    if (!condition) throw Error(code, absl::StrCat("cannot register the backend \"", name, "\": ", reason));
  };
  auto& [mutex, names, factories, sealed] = registry();
  const std::lock_guard lock(mutex);
  require(!sealed, ErrorCode::kServiceRunning,
          "the execution service is already running. Register backends at the start of the program, before the first "
          "tensor op");
  require(is_backend_name(name), ErrorCode::kInvalidArgument, "a name has lower-case letters, digits and underscores");
  require(std::ranges::count(names, name) == 0, ErrorCode::kDuplicateBackend, "the name is taken");
  require(names.size() <= std::numeric_limits<std::uint8_t>::max(), ErrorCode::kInvalidArgument,
          "there are 256 backends already");
  names.push_back(std::move(name));
  factories.push_back(std::move(factory));
  return static_cast<DeviceKind>(names.size() - 1);
}

void seal_backends() {
  const std::lock_guard lock(registry().mutex);
  registry().sealed = true;
}

std::vector<std::string> backend_names() {
  const std::lock_guard lock(registry().mutex);
  return registry().names;
}

std::string backend_name(DeviceKind kind) {
  const std::lock_guard lock(registry().mutex);
  const auto index = static_cast<std::size_t>(kind);
  if (index < registry().names.size()) return registry().names[index];
  throw Error(ErrorCode::kInvalidArgument, absl::StrCat("no backend is registered as device kind ", index));
}

std::vector<DeviceKind> device_kinds() {
  std::vector<DeviceKind> kinds(backend_names().size());
  for (std::size_t i = 0; i < kinds.size(); ++i) kinds[i] = static_cast<DeviceKind>(i);
  return kinds;
}

Device Device::parse(std::string_view text) {
  const std::vector<std::string> names = backend_names();
  if (text == names.front()) return cpu();
  const std::size_t colon = text.find(':');
  const std::optional<int> number = colon == std::string_view::npos ? 0 : parse_index(text.substr(colon + 1));
  const auto named = std::find(names.begin() + 1, names.end(), text.substr(0, colon));
  if (number && named != names.end()) return {static_cast<DeviceKind>(named - names.begin()), *number};
  const auto both_forms = [](std::string* out, const std::string& name) {
    absl::StrAppend(out, name, ", ", name, ":N");
  };
  throw Error(ErrorCode::kInvalidArgument,
              absl::StrCat("'", std::string(text), "' is not a device: write cpu, ",
                           absl::StrJoin(names.begin() + 1, names.end(), ", ", both_forms)));
}

std::string to_string(Device device) {
  if (device == Device::cpu()) return backend_name(device.kind);
  return absl::StrCat(backend_name(device.kind), ":", device.index);
}

std::ostream& operator<<(std::ostream& out, Device device) { return out << to_string(device); }

std::vector<FoundDevice> list_devices(DeviceKind kind) {
  try {
    return factory_of(kind)->find_devices();
  } catch (const std::exception&) {
    return {};  // Opening a device of this kind gives the reason.
  }
}

std::unique_ptr<Backend> open_backend(Device device) {
  const std::string name = to_string(device);
  try {
    std::unique_ptr<Backend> backend = factory_of(device.kind)->open(device.index);
    if (backend == nullptr) throw std::runtime_error("its backend returned null");
    const DeviceProperties& found = backend->properties();
    const bool has_rates =
        found.bytes_per_second > 0 && found.flops_per_second > 0 && found.transfer_bytes_per_second > 0;
    if (!has_rates) {
      throw std::runtime_error("bytes_per_second, flops_per_second and transfer_bytes_per_second must be positive");
    }
    return backend;
  } catch (const std::exception& error) {
    throw Error(ErrorCode::kDeviceUnavailable, absl::StrCat("cannot open ", name, ": ", error.what()));
  }
}

}  // namespace sinter
