// Whether a backend takes generated code. It is handed a kernel directly, since the planner would believe its claim.
#include <algorithm>
#include <array>
#include <utility>

#include "conformance/allocation.h"
#include "conformance/check.h"
#include "sinter/fusion.h"
#include "tensor/library_hooks.h"

namespace sinter::conformance {
namespace {

// One run of a step that has an input, an output, and nothing else.
class DirectRun final : public RunContext {
 public:
  DirectRun(Backend& backend, const Operation& operation, ByteView input)
      : input_(backend, kBufferAlignment), output_(backend, kBufferAlignment), queue_(backend.make_queue()) {
    for (const Bytes& description : operation.kernels()) {
      kernels_.push_back(backend.load(backend.finalize(hooks::compile(backend.properties().target, description))));
    }
    queue_->upload(input_.at(), input);
    queue_->upload(output_.at(), Bytes(input.size()));
  }

  Bytes result(std::int64_t bytes) {
    queue_->signal()->wait();
    return download(*queue_, output_.at(), bytes);
  }

  [[nodiscard]] Address input(int /*index*/) const override { return input_.at(); }
  [[nodiscard]] Address output(int /*index*/) const override { return output_.at(); }
  [[nodiscard]] Address scratch() const override { return {}; }
  [[nodiscard]] std::uint64_t scalar(int /*index*/) const override { return 0; }
  [[nodiscard]] Address check(int /*index*/) const override { return {}; }
  void launch(int kernel, std::uint32_t groups, ByteView arguments) override {
    queue_->launch(*kernels_[kernel], groups, arguments);
  }
  void call_on_host(std::function<void()> function) override { queue_->call_on_host(std::move(function)); }
  void call_with_stream(const std::function<void(void*)>& function) override { queue_->call_with_stream(function); }

 private:
  Allocation input_;
  Allocation output_;
  std::vector<std::unique_ptr<LoadedKernel>> kernels_;
  std::unique_ptr<Queue> queue_;
};

void run_generated_kernel(Backend& backend) {
  const Target& target = backend.properties().target;
  require(target.kind == DeviceKind::kVulkan || !target.architecture.empty(), "its target names no architecture");

  constexpr std::array<std::int32_t, 5> kTerms = {1, 2, -3, 40, 500};
  constexpr std::array<std::int32_t, 5> kSums = {2, 4, -6, 80, 1000};
  const Shape shape = {std::ssize(kTerms)};
  const Graph graph{.nodes = {{.op = Op::kInput, .dtype = i32, .shape = shape, .attributes = {0}},
                              {.op = Op::kAdd, .dtype = i32, .shape = shape, .operands = {0, 0}}},
                    .outputs = {1}};
  const auto operation = generate_kernels(graph, {.nodes = {1}, .inputs = {0}, .outputs = {1}}, backend.properties());
  DirectRun run(backend, *operation, std::as_bytes(std::span(kTerms)));
  operation->run(run);
  require(std::ranges::equal(run.result(sizeof(kSums)), std::as_bytes(std::span(kSums))), "it gives a wrong sum");
}

}  // namespace

void check_generated_code(Report& report) {
  run_check(report, "runs_generated_kernels", [&] {
    const std::string failure = failure_of([&] { run_generated_kernel(hooks::backend_of(report.device)); });
    if (capabilities(report.device).runs_generated_kernels) {
      require(failure.empty(), "it is declared, but a generated kernel does not run: ", failure);
    } else {
      require(!failure.empty(), "it is not declared, but a generated kernel runs");
    }
  });
}

}  // namespace sinter::conformance
