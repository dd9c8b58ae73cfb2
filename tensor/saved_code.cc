#include "tensor/saved_code.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "fusers/builtin.h"
#include "runtime/counters.h"
#include "runtime/provider_scope.h"
#include "tensor/code_block.h"
#include "tensor/planning.h"
#include "tensor/routed_run.h"
#include "tensor/tuning.h"

namespace sinter {
namespace {

template <typename Code>
auto saving_or_restoring(const Code& code) {
  ProviderScope::check_outside();
  start_service();
  return with_providers("inside a provider, a fuser or an operation that is being saved or restored", code);
}

std::vector<StepSizes> sizes_in(const Explanation& explanation) {
  std::vector<StepSizes> steps;
  for (const ExplainedSegment& segment : explanation.segments) {
    StepSizes& sizes = steps.emplace_back();
    for (const NodeId id : segment.inputs) sizes.inputs.push_back(explanation.graph[id].bytes());
    for (const NodeId id : segment.outputs) sizes.outputs.push_back(explanation.graph[id].bytes());
  }
  return steps;
}

class CodeMaker {
 public:
  explicit CodeMaker(std::span<DeviceContext* const> devices) : devices_(devices), descriptions_(devices.size()) {}

  void add(const PlanRequest& request) {
    SavedPlan& saved = block_.plans.emplace_back();
    DeviceContext& device = *devices_[request.device];
    if (needs_routing(request.graph, device, /*optional_kernels=*/false)) return;
    Explanation explanation;
    Planner planner(ProviderRegistry::global(), device.properties());
    const Bytes verdicts = cached_verdicts(device, plan_key(request.graph, {.fuse = request.fuse}));
    const Plan plan = plan_within(tuning_budget(), verdicts, device, planner, request.graph,
                                  {.fuse = request.fuse, .optional_kernels = false}, &explanation);
    ++counters.plans_built;
    saved = {save_plan(plan), sizes_in(explanation)};
    for (const Step& step : plan.steps) {
      providers_.insert(step.provider);
      for (Bytes& description : step.operation->kernels()) {
        if (!described_binary(description)) descriptions_[request.device].insert(std::move(description));
      }
    }
  }

  CompiledCode finish() {
    for (std::size_t i = 0; i < devices_.size(); ++i) {
      const std::vector<Bytes> descriptions(descriptions_[i].begin(), descriptions_[i].end());
      block_.devices.push_back({devices_[i]->properties(), devices_[i]->kernels().compile_to_save(descriptions)});
    }
    // A later release may have other providers of its own, and must still load the file.
    for (const auto& provider : builtin_providers()) providers_.erase(provider->name());
    for (const std::string_view reserved : {kUnfusedProvider, kKernelProvider}) providers_.erase(std::string(reserved));
    return {encode(block_), {providers_.begin(), providers_.end()}};
  }

 private:
  std::span<DeviceContext* const> devices_;
  CodeBlock block_;
  /// By device.
  std::vector<std::set<Bytes>> descriptions_;
  std::set<std::string> providers_;
};

std::unique_ptr<Operation> restore_step(std::string_view name, std::uint32_t revision, ByteView state) {
  require_provider(name);
  const std::shared_ptr<const Provider> provider = ProviderRegistry::global().find(name);
  if (provider->revision() == revision) return provider->restore(state);
  throw Error(ErrorCode::kVersionMismatch, absl::StrCat("it was saved with revision ", revision, " of the provider \"",
                                                        std::string(name), "\", and this is ", provider->revision()));
}

// The kernels of one saved device, by their descriptions.
class DeviceKernels {
 public:
  DeviceKernels(const SavedDevice& saved, DeviceContext& device) : saved_(&saved), device_(&device) {
    for (const SavedKernel& kernel : saved.kernels) {
      check_saved_kernel(kernel, device.properties());
      if (!positions_.emplace(as_text(kernel.description), positions_.size()).second) {
        throw Error(ErrorCode::kBadFile, "it has one kernel twice");
      }
    }
  }

  void check_has_all(const Plan& plan) const {
    for (const Step& step : plan.steps) {
      for (const Bytes& description : step.operation->kernels()) {
        if (described_binary(description) || positions_.contains(as_text(description))) continue;
        throw Error(ErrorCode::kBadFile, "it lacks a kernel of the provider \"" + step.provider + "\"");
      }
    }
  }

  void load() { loaded_ = device_->kernels().load_saved(saved_->kernels); }

  [[nodiscard]] Kernels get(std::span<const Bytes> descriptions) const {
    std::vector<Bytes> own;
    std::ranges::copy_if(descriptions, std::back_inserter(own),
                         [](ByteView each) { return described_binary(each).has_value(); });
    const Kernels registered = device_->kernels().get(own);
    auto next = registered.begin();
    Kernels kernels;
    for (const Bytes& description : descriptions) {
      kernels.push_back(described_binary(description) ? *next++ : loaded_[positions_.at(as_text(description))]);
    }
    return kernels;
  }

 private:
  const SavedDevice* saved_;
  DeviceContext* device_;
  absl::flat_hash_map<std::string_view, std::size_t> positions_;
  Kernels loaded_;
};

LoadedCode load_block(const CodeBlock& block, std::span<DeviceContext* const> devices,
                      std::span<const PlanRequest> requests) {
  std::vector<DeviceKernels> kernels;
  for (std::size_t i = 0; i < devices.size(); ++i) {
    std::string obstacle = device_obstacle(block.devices[i].properties, devices[i]->properties());
    if (!obstacle.empty()) return {.obstacle = std::move(obstacle)};
    kernels.emplace_back(block.devices[i], *devices[i]);
  }

  LoadedCode code;
  std::map<std::size_t, Plan> plans;  // By request.
  for (std::size_t i = 0; i < requests.size(); ++i) {
    const auto& [device, graph, fuse] = requests[i];
    if (block.plans[i].plan.empty()) {
      code.obstacle = "it is routed across devices or needs an optional kernel, and so was saved without plans";
      continue;
    }
    try {
      plans[i] = restore_plan(block.plans[i].plan, restore_step);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::kVersionMismatch) throw;
      return {.obstacle = error.what()};
    }
    check_saved_plan(plans[i], block.plans[i].steps, graph, devices[device]->properties());
    kernels[device].check_has_all(plans[i]);
  }

  try {
    for (DeviceKernels& each : kernels) each.load();
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kDeviceFailure) throw;
    return {.obstacle = std::string("the driver refuses its code (") + error.what() + ")"};
  }
  code.plans.resize(requests.size());
  for (auto& [i, plan] : plans) {
    const DeviceKernels& own = kernels[requests[i].device];
    code.plans[i] = with_kernels(std::move(plan), requests[i].graph, [&](auto wanted) { return own.get(wanted); });
    ++counters.plans_restored;
  }
  return code;
}

}  // namespace

CompiledCode compile_code(std::span<DeviceContext* const> devices, std::span<const PlanRequest> requests) {
  return saving_or_restoring([&] {
    CodeMaker maker(devices);
    for (const PlanRequest& request : requests) maker.add(request);
    return maker.finish();
  });
}

LoadedCode load_code(ByteView bytes, std::span<DeviceContext* const> devices, std::span<const PlanRequest> requests) {
  const auto block = decode<CodeBlock>(bytes);
  if (block.devices.size() != devices.size() || block.plans.size() != requests.size()) {
    throw Error(ErrorCode::kBadFile, "its code is for other devices or graphs than its manifest has");
  }
  return saving_or_restoring([&] { return load_block(block, devices, requests); });
}

void require_provider(std::string_view name) {
  if (ProviderRegistry::global().find(name) != nullptr) return;
  throw Error(ErrorCode::kMissingProvider, "it needs the provider \"" + std::string(name) +
                                               "\", which is missing; register it first, at the start of the program");
}

}  // namespace sinter
