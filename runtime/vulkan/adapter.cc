// Querying physical devices, and enabling what was found.
#include "runtime/vulkan/adapter.h"

#include <algorithm>
#include <limits>
#include <optional>
#include <string_view>
#include <thread>
#include <utility>

#include "absl/strings/str_join.h"
#include "runtime/vulkan/cooperative_matrices.h"
#include "runtime/vulkan/status.h"
#include "sinter/error.h"

namespace sinter::vulkan {
namespace {

/// The most that current drivers offer. A larger limit would only make kernels differ between devices.
constexpr std::uint32_t kMaxInlineArgumentBytes = 256;
/// Where a device has several sizes, take the one that the schedules are tuned for.
constexpr std::uint32_t kPreferredSubgroupSize = 32;

/// Vulkan reports no rates, so these are typical of each type of device.
struct NominalRates {
  int compute_units;
  double unit_bytes_per_second;
  double unit_flops_per_second;
  /// How many times faster than that its cooperative matrices are, if it has any.
  double matrix_speedup;
  double launch_seconds;
};

NominalRates nominal_rates(VkPhysicalDeviceType type) {
  if (type == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU) return {48, 16e9, 400e9, 8, 3e-6};
  if (type != VK_PHYSICAL_DEVICE_TYPE_CPU) return {8, 8e9, 250e9, 4, 8e-6};
  return {static_cast<int>(std::max(1U, std::thread::hardware_concurrency())), 1e9, 4e9, 1, 30e-6};
}

/// The instance is never destroyed, since devices may be in use until the process ends.
VkInstance create_instance() {
  if (volkInitialize() != VK_SUCCESS) {
    throw Error(ErrorCode::kDeviceUnavailable, "the Vulkan loader, libvulkan.so.1, cannot be loaded");
  }
  if (volkGetInstanceVersion() < VK_API_VERSION_1_2) {
    throw Error(ErrorCode::kDeviceUnavailable, "the Vulkan loader is older than version 1.2");
  }
  const VkApplicationInfo application{
      .sType = VK_STRUCTURE_TYPE_APPLICATION_INFO, .pEngineName = "Sinter", .apiVersion = VK_API_VERSION_1_3};
  const VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, .pApplicationInfo = &application};
  VkInstance instance = VK_NULL_HANDLE;
  check(vkCreateInstance(&info, nullptr, &instance), "starting Vulkan");
  volkLoadInstanceOnly(instance);
  return instance;
}

/// Makes the two calls by which Vulkan returns a list: one for its length, one for its items.
template <typename Item, typename Query>
std::vector<Item> enumerate(Query query) {
  std::uint32_t count = 0;
  query(&count, nullptr);
  std::vector<Item> items(count);
  query(&count, items.data());
  items.resize(count);
  return items;
}

/// Puts `link` into the chain of structures that starts at `head`.
void chain(auto& head, auto& link) { link.pNext = std::exchange(head.pNext, &link); }

/// The features that matter here, chained for a query or for creating a device.
struct Features {
  Features(bool with_subgroup_control, bool with_matrices, bool with_bf16) {
    chain(core, v11);
    chain(core, v12);
    if (with_subgroup_control) chain(core, subgroups);
    if (with_matrices) chain(core, matrices);
    if (with_bf16) chain(core, bfloat16);
  }
  Features(const Features&) = delete;
  Features& operator=(const Features&) = delete;

  /// Those that every kernel may use.
  auto required() {
    return std::to_array<std::pair<const char*, VkBool32*>>({
        {"shaderInt64", &core.features.shaderInt64},
        {"shaderInt16", &core.features.shaderInt16},
        {"shaderInt8", &v12.shaderInt8},
        {"storageBuffer16BitAccess", &v11.storageBuffer16BitAccess},
        {"storageBuffer8BitAccess", &v12.storageBuffer8BitAccess},
        {"shaderSubgroupExtendedTypes", &v12.shaderSubgroupExtendedTypes},
        {"bufferDeviceAddress", &v12.bufferDeviceAddress},
        {"timelineSemaphore", &v12.timelineSemaphore},
    });
  }

  VkPhysicalDeviceFeatures2 core{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2};
  VkPhysicalDeviceVulkan11Features v11{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES};
  VkPhysicalDeviceVulkan12Features v12{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};
  VkPhysicalDeviceSubgroupSizeControlFeatures subgroups{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES};
  CooperativeMatrixFeatures matrices;
  Bfloat16Features bfloat16;
};

/// All that the driver says of a Vulkan 1.2 device. What belongs to a missing extension stays zero.
struct Report {
  Report(VkPhysicalDevice device, bool is_v13)
      : extensions(enumerate<VkExtensionProperties>([device](std::uint32_t* count, VkExtensionProperties* items) {
          check(vkEnumerateDeviceExtensionProperties(device, nullptr, count, items), "listing Vulkan extensions");
        })),
        has_subgroup_control(is_v13 || has(VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME)),
        features(has_subgroup_control, has(kCooperativeMatrixExtension), has(kBfloat16Extension)) {
    vkGetPhysicalDeviceFeatures2(device, &features.core);
    chain(core, v11);
    chain(core, v12);
    if (has_subgroup_control) chain(core, subgroups);
    if (has(VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME)) chain(core, nvidia);
    if (has(VK_AMD_SHADER_CORE_PROPERTIES_2_EXTENSION_NAME)) chain(core, amd);
    if (has(kCooperativeMatrixExtension)) chain(core, matrices);
    vkGetPhysicalDeviceProperties2(device, &core);
  }

  [[nodiscard]] bool has(std::string_view name) const {
    return std::ranges::any_of(extensions, [name](const auto& extension) { return name == extension.extensionName; });
  }

  std::vector<VkExtensionProperties> extensions;
  bool has_subgroup_control;
  Features features;
  VkPhysicalDeviceProperties2 core{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2};
  VkPhysicalDeviceVulkan11Properties v11{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES};
  VkPhysicalDeviceVulkan12Properties v12{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES};
  VkPhysicalDeviceSubgroupSizeControlProperties subgroups{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES};
  VkPhysicalDeviceShaderSMBuiltinsPropertiesNV nvidia{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SM_BUILTINS_PROPERTIES_NV};
  VkPhysicalDeviceShaderCoreProperties2AMD amd{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CORE_PROPERTIES_2_AMD};
  CooperativeMatrixStages matrices;
};

std::optional<std::uint32_t> compute_family(const std::vector<VkQueueFamilyProperties>& families) {
  // A family that cannot draw has less to do between submissions, and does not queue behind a display's work.
  std::optional<std::uint32_t> general;
  for (std::uint32_t index = 0; index < families.size(); ++index) {
    if (!(families[index].queueFlags & VK_QUEUE_COMPUTE_BIT)) continue;
    if (!(families[index].queueFlags & VK_QUEUE_GRAPHICS_BIT)) return index;
    if (!general) general = index;
  }
  return general;
}

/// The size of subgroups that can shuffle and that a pipeline can demand to be full, or 1.
std::uint32_t reliable_subgroup_size(const Report& report) {
  const auto& sizes = report.subgroups;
  const bool shuffles = (report.v11.subgroupSupportedStages & VK_SHADER_STAGE_COMPUTE_BIT) &&
                        (report.v11.subgroupSupportedOperations & VK_SUBGROUP_FEATURE_SHUFFLE_BIT);
  const bool selectable =
      report.features.subgroups.subgroupSizeControl && (sizes.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT);
  if (!shuffles || !report.features.subgroups.computeFullSubgroups) return 1;
  if (sizes.minSubgroupSize != sizes.maxSubgroupSize && !selectable) return 1;
  return std::clamp(kPreferredSubgroupSize, sizes.minSubgroupSize, sizes.maxSubgroupSize);
}

Target target_of(const Report& report) {
  const auto& v12 = report.v12;
  const bool has_f64 = report.features.core.features.shaderFloat64;
  return {.kind = DeviceKind::kVulkan,
          .subgroup_size = static_cast<int>(reliable_subgroup_size(report)),
          .inline_argument_bytes =
              static_cast<int>(std::min(report.core.properties.limits.maxPushConstantsSize, kMaxInlineArgumentBytes)),
          .has_f64 = has_f64,
          .preserves_special_values =
              v12.shaderSignedZeroInfNanPreserveFloat32 && (!has_f64 || v12.shaderSignedZeroInfNanPreserveFloat64),
          .preserves_subnormals = v12.shaderDenormPreserveFloat32 && (!has_f64 || v12.shaderDenormPreserveFloat64)};
}

void fill_limits(Adapter& adapter, const Report& report) {
  const VkPhysicalDeviceLimits& limits = report.core.properties.limits;
  DeviceProperties& properties = adapter.properties;
  properties.target = target_of(report);
  const std::uint32_t subgroup_size = properties.target.subgroup_size;
  adapter.must_request_subgroup_size =
      subgroup_size > 1 && report.subgroups.minSubgroupSize != report.subgroups.maxSubgroupSize;
  std::uint64_t threads = std::min(limits.maxComputeWorkGroupInvocations, limits.maxComputeWorkGroupSize[0]);
  if (adapter.must_request_subgroup_size) {
    threads = std::min(threads, std::uint64_t{subgroup_size} * report.subgroups.maxComputeWorkgroupSubgroups);
  }
  properties.max_workgroup_size = static_cast<int>(threads);
  properties.max_shared_bytes = limits.maxComputeSharedMemorySize;
  properties.max_allocation_bytes = static_cast<std::int64_t>(
      std::min<VkDeviceSize>(report.v11.maxMemoryAllocationSize, std::numeric_limits<std::int64_t>::max()));
  adapter.max_grid = std::to_array(limits.maxComputeWorkGroupCount);
  adapter.max_allocations = limits.maxMemoryAllocationCount;
  adapter.has_f16 = report.features.v12.shaderFloat16;
  vkGetPhysicalDeviceMemoryProperties(adapter.handle, &adapter.memory);
}

void fill_matrices(Adapter& adapter, const Report& report, VkInstance instance) {
  const Features& features = report.features;
  Target& target = adapter.properties.target;
  const bool usable = features.matrices.cooperative_matrix && features.v12.vulkanMemoryModel &&
                      (report.matrices.stages & VK_SHADER_STAGE_COMPUTE_BIT) &&
                      target.subgroup_size >= kLeastMatrixSubgroupSize;
  const ListMatrixProducts list = usable ? matrix_product_lister(instance) : nullptr;
  if (list == nullptr) return;
  const auto products = enumerate<MatrixProduct>([&](std::uint32_t* count, MatrixProduct* items) {
    check(list(adapter.handle, count, items), "listing Vulkan's cooperative matrices");
  });
  if (adapter.has_f16) target.f16_matrices = choose_shape(products, ComponentType::kF16);
  if (features.bfloat16.type && features.bfloat16.cooperative_matrix) {
    target.bf16_matrices = choose_shape(products, ComponentType::kBf16);
  }
}

bool has_matrices(const Target& target) { return target.f16_matrices.depth > 0 || target.bf16_matrices.depth > 0; }

void fill_rates(Adapter& adapter, const Report& report) {
  const NominalRates rates = nominal_rates(adapter.type);
  const int reported_units = static_cast<int>(std::max(report.nvidia.shaderSMCount, report.amd.activeComputeUnitCount));
  DeviceProperties& properties = adapter.properties;
  properties.is_software = adapter.type == VK_PHYSICAL_DEVICE_TYPE_CPU;
  properties.compute_units = reported_units > 0 ? reported_units : rates.compute_units;
  properties.bytes_per_second = properties.compute_units * rates.unit_bytes_per_second;
  properties.flops_per_second = properties.compute_units * rates.unit_flops_per_second;
  properties.matrix_flops_per_second =
      properties.flops_per_second * (has_matrices(properties.target) ? rates.matrix_speedup : 1);
  properties.launch_seconds = rates.launch_seconds;
}

Adapter examine(VkInstance instance, VkPhysicalDevice device) {
  VkPhysicalDeviceProperties basics;
  vkGetPhysicalDeviceProperties(device, &basics);
  Adapter adapter{.handle = device, .type = basics.deviceType, .properties = {.name = basics.deviceName}};
  const auto families = enumerate<VkQueueFamilyProperties>(
      [device](std::uint32_t* count, auto items) { vkGetPhysicalDeviceQueueFamilyProperties(device, count, items); });
  const std::optional<std::uint32_t> family = compute_family(families);
  if (!family || basics.apiVersion < VK_API_VERSION_1_2) {
    adapter.missing = family ? "Vulkan 1.2" : "a compute queue";
    return adapter;
  }
  adapter.queue_family = *family;
  adapter.timestamp_bits = families[*family].timestampValidBits;
  adapter.tick_seconds = basics.limits.timestampPeriod / 1e9;
  adapter.subgroup_control_is_extension = basics.apiVersion < VK_API_VERSION_1_3;

  Report report(device, !adapter.subgroup_control_is_extension);
  std::vector<std::string> missing;
  for (const auto& [name, present] : report.features.required()) {
    if (!*present) missing.emplace_back(name);
  }
  adapter.missing = absl::StrJoin(missing, ", ");
  fill_limits(adapter, report);
  fill_matrices(adapter, report, instance);
  fill_rates(adapter, report);
  return adapter;
}

/// Lower is better.
std::array<bool, 3> rank(const Adapter& adapter) {
  return {!adapter.missing.empty(), adapter.properties.is_software,
          adapter.type != VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU};
}

}  // namespace

std::vector<Adapter> find_adapters() {
  static VkInstance instance = create_instance();
  const auto devices = enumerate<VkPhysicalDevice>([](std::uint32_t* count, VkPhysicalDevice* items) {
    check(vkEnumeratePhysicalDevices(instance, count, items), "listing Vulkan devices");
  });
  std::vector<Adapter> adapters;
  for (VkPhysicalDevice device : devices) {
    Adapter adapter = examine(instance, device);
    // Equals stay in the loader's order.
    const auto position = std::ranges::upper_bound(adapters, rank(adapter), {}, rank);
    adapters.insert(position, std::move(adapter));
  }
  return adapters;
}

VkDevice create_device(const Adapter& adapter) {
  const Target& target = adapter.properties.target;
  const bool uses_subgroups = target.subgroup_size > 1;
  const bool uses_matrices = has_matrices(target);
  const bool uses_bf16 = target.bf16_matrices.depth > 0;
  Features features(uses_subgroups, uses_matrices, uses_bf16);
  for (const auto& feature : features.required()) *feature.second = VK_TRUE;
  features.core.features.shaderFloat64 = target.has_f64;
  features.v12.shaderFloat16 = adapter.has_f16;
  features.subgroups.computeFullSubgroups = VK_TRUE;
  features.subgroups.subgroupSizeControl = adapter.must_request_subgroup_size;
  features.v12.vulkanMemoryModel = uses_matrices;
  features.matrices.cooperative_matrix = VK_TRUE;
  features.bfloat16.type = VK_TRUE;
  features.bfloat16.cooperative_matrix = VK_TRUE;

  std::vector<const char*> extensions;
  if (uses_subgroups && adapter.subgroup_control_is_extension) {
    extensions.push_back(VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME);
  }
  if (uses_matrices) extensions.push_back(kCooperativeMatrixExtension);
  if (uses_bf16) extensions.push_back(kBfloat16Extension);

  const float priority = 1;
  const VkDeviceQueueCreateInfo queue{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                      .queueFamilyIndex = adapter.queue_family,
                                      .queueCount = 1,
                                      .pQueuePriorities = &priority};
  const VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                .pNext = &features.core,
                                .queueCreateInfoCount = 1,
                                .pQueueCreateInfos = &queue,
                                .enabledExtensionCount = static_cast<std::uint32_t>(extensions.size()),
                                .ppEnabledExtensionNames = extensions.data()};
  VkDevice device = VK_NULL_HANDLE;
  check(vkCreateDevice(adapter.handle, &info, nullptr, &device), "creating the Vulkan device");
  return device;
}

}  // namespace sinter::vulkan
