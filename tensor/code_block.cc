// Whether saved code suits a device, and whether it is whole.
#include "tensor/code_block.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "absl/strings/str_cat.h"
#include "fusers/kernels/sequence.h"
#include "runtime/plan_check.h"
#include "sinter/backend.h"
#include "sinter/kernel.h"

namespace sinter {
namespace {

// A CPU's `max_shared_bytes` is only a size to aim for. No schedule comes near this one.
constexpr std::int64_t kMostCpuScratchBytes = std::int64_t{256} << 20;

void require(bool condition, const char* problem) {
  if (!condition) throw Error(ErrorCode::kBadFile, problem);
}

// Each level of x86-64 has the instructions of those before it, whose names sort earlier.
bool is_earlier_x86(const Target& saved, const Target& present) {
  return saved.architecture.starts_with("x86-64") && present.architecture.starts_with("x86-64") &&
         saved.architecture < present.architecture;
}

std::string shape_text(const MatrixShape& shape) {
  return absl::StrCat(shape.rows, "x", shape.columns, "x", shape.depth);
}

// Runs an operation on no device, to see what it asks for.
class Rehearsal final : public RunContext {
 public:
  Rehearsal(const Step& step, const DeviceProperties& device)
      : step_(step), kernels_(step.operation->kernels().size()), device_(device) {}

  [[nodiscard]] Address input(int index) const override { return address(index, step_.inputs.size()); }
  [[nodiscard]] Address output(int index) const override { return address(index, step_.outputs.size()); }
  [[nodiscard]] Address scratch() const override { return address(0, 1); }
  [[nodiscard]] Address check(int index) const override { return address(index, step_.checks.size()); }
  [[nodiscard]] std::uint64_t scalar(int index) const override {
    require(static_cast<std::size_t>(index) < step_.scalars.size(), "a step asks for a scalar that it does not have");
    return 0;
  }

  void launch(int kernel, std::uint32_t groups, ByteView arguments) override {
    require(static_cast<std::size_t>(kernel) < kernels_, "a step launches a kernel that it does not have");
    require(groups > 0 && groups <= std::numeric_limits<std::int32_t>::max(),
            "a launch has no workgroups, or too many");
    require(std::ssize(arguments) <= device_.max_argument_bytes, "a launch has too many arguments for the device");
  }
  void call_on_host(std::function<void()> /*function*/) override {}
  void call_with_stream(const std::function<void(void*)>& /*function*/) override {}

 private:
  // No two are equal, so that no launch is left out as a copy in place.
  [[nodiscard]] Address address(int index, std::size_t count) const {
    require(static_cast<std::size_t>(index) < count, "a step asks for a buffer that it does not have");
    return {last_address_ += kBufferAlignment};
  }

  const Step& step_;
  std::size_t kernels_;
  const DeviceProperties& device_;
  mutable std::uint64_t last_address_ = 0;
};

// Checks the places of a plan that has passed `check_plan` against the sizes of their values.
class SizeChecker {
 public:
  SizeChecker(const Plan& plan, const Graph& graph) : plan_(plan), is_written_(plan.results.size()) {
    for (const Node& node : graph.nodes) {
      if (node.op != Op::kInput) continue;
      input_bytes_.resize(std::max<std::size_t>(input_bytes_.size(), node.slot() + 1));
      input_bytes_[node.slot()] = node.bytes();
    }
  }

  void add(const Step& step, const StepSizes& sizes) {
    require(sizes.inputs.size() == step.inputs.size() && sizes.outputs.size() == step.outputs.size(),
            "a step has not one size for each of its values");
    for (std::size_t i = 0; i < step.inputs.size(); ++i) add(step.inputs[i], sizes.inputs[i]);
    for (std::size_t i = 0; i < step.outputs.size(); ++i) {
      add(step.outputs[i], sizes.outputs[i]);
      if (step.outputs[i].kind == Place::Kind::kResult) is_written_[step.outputs[i].index] = true;
    }
    if (const std::int64_t scratch = step.operation->scratch_bytes(); scratch != 0) {
      add({Place::Kind::kArena, step.scratch_offset}, scratch);
    }
  }

  void finish() const {
    require(std::ranges::count(is_written_, false) == 0, "no step writes one of a plan's results");
    require(plan_.arena_bytes - arena_end_ < kBufferAlignment, "a plan's arena is larger than what it holds");
  }

 private:
  void add(Place place, std::int64_t bytes) {
    if (place.kind == Place::Kind::kArena) {
      require(bytes > 0 && bytes <= plan_.arena_bytes - place.index, "a value does not fit in a plan's arena");
      arena_end_ = std::max(arena_end_, place.index + bytes);
    } else {
      const bool is_input = place.kind == Place::Kind::kInput;
      require(bytes == (is_input ? input_bytes_[place.index] : plan_.results[place.index].bytes),
              "a value is in an input or a result of another size");
    }
  }

  const Plan& plan_;
  std::vector<std::int64_t> input_bytes_;
  std::vector<bool> is_written_;
  std::int64_t arena_end_ = 0;
};

void check_binary(const KernelBinary& binary, const DeviceProperties& device) {
  const std::int64_t shared = device.target.kind == DeviceKind::kCpu ? kMostCpuScratchBytes : device.max_shared_bytes;
  require(!binary.name.empty(), "a kernel has no name");
  require(binary.entry_offset < binary.code.size(), "a kernel's entry is outside its code");
  require(binary.workgroup_size > 0 && std::cmp_less_equal(binary.workgroup_size, device.max_workgroup_size),
          "a kernel's workgroup is empty, or too large for the device");
  require(std::cmp_less_equal(binary.shared_bytes, shared), "a kernel needs more shared memory than the device has");
}

}  // namespace

std::string device_obstacle(const DeviceProperties& saved, const DeviceProperties& present) {
  std::string difference;
  const auto compare = [&](bool suits, const char* what, const auto& then, const auto& now) {
    if (!suits && difference.empty()) difference = absl::StrCat(what, " is ", now, ", not ", then);
  };
  const auto same = [&](const char* what, const auto& then, const auto& now) { compare(then == now, what, then, now); };
  const auto enough = [&](const char* what, auto then, auto now) { compare(then <= now, what, then, now); };

  same("backend", saved.backend, present.backend);
  // Naming every member makes it a compile error to add one and not compare it.
  const auto& [kind, architecture, subgroup_size, vector_bytes, inline_argument_bytes, has_f64,
               preserves_special_values, preserves_subnormals, f16_matrices, bf16_matrices] = saved.target;
  const Target& target = present.target;
  same("kind of code", backend_name(std::min(kind, DeviceKind::kVulkan)), backend_name(target.kind));
  if (!is_earlier_x86(saved.target, target)) {
    same("architecture", architecture, target.architecture);
    same("vector_bytes", vector_bytes, target.vector_bytes);
  }
  same("subgroup_size", subgroup_size, target.subgroup_size);
  same("inline_argument_bytes", inline_argument_bytes, target.inline_argument_bytes);
  same("has_f64", has_f64, target.has_f64);
  same("preserves_special_values", preserves_special_values, target.preserves_special_values);
  same("preserves_subnormals", preserves_subnormals, target.preserves_subnormals);
  same("f16_matrices", shape_text(f16_matrices), shape_text(target.f16_matrices));
  same("bf16_matrices", shape_text(bf16_matrices), shape_text(target.bf16_matrices));
  same("is_software", saved.is_software, present.is_software);
  enough("max_workgroup_size", saved.max_workgroup_size, present.max_workgroup_size);
  enough("max_shared_bytes", saved.max_shared_bytes, present.max_shared_bytes);
  enough("max_argument_bytes", saved.max_argument_bytes, present.max_argument_bytes);
  if (difference.empty()) return {};
  return absl::StrCat("it was saved for ", saved.name, ", and this device is ", present.name, ", whose ", difference);
}

void check_saved_kernel(const SavedKernel& kernel, const DeviceProperties& device) {
  check_binary(kernel.finalized, device);
  if (!kernel.generated.code.empty()) check_binary(kernel.generated, device);
}

void check_saved_plan(const Plan& plan, const std::vector<StepSizes>& sizes, const Graph& graph,
                      const DeviceProperties& device) {
  try {
    check_plan(plan, graph);
  } catch (const Error& error) {
    throw Error(ErrorCode::kBadFile, error.what());
  }
  require(plan.deliveries.size() == graph.outputs.size(), "a plan delivers a value that is not an output");
  require(sizes.size() == plan.steps.size(), "a plan has not one list of sizes for each step");
  SizeChecker checker(plan, graph);
  for (std::size_t i = 0; i < plan.steps.size(); ++i) {
    const Step& step = plan.steps[i];
    checker.add(step, sizes[i]);
    // Any other operation is a user's, whose `run` may touch its buffers at once.
    if (!check_generated_kernels(*step.operation) && step.provider != kKernelProvider) continue;
    Rehearsal rehearsal(step, device);
    step.operation->run(rehearsal);
  }
  checker.finish();
}

}  // namespace sinter
