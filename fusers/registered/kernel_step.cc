#include "fusers/registered/kernel_step.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "fusers/segment.h"
#include "ir/named_call.h"
#include "runtime/alignment.h"
#include "sinter/backend.h"

namespace sinter {

auto fields(Record<TensorType> auto& t) { return std::tie(t.dtype, t.shape); }
auto fields(Record<InputLayout> auto& l) { return std::tie(l.dtype, l.shape, l.strides, l.offset); }

namespace {

constexpr int kUnused = -1;

/// How a call's buffers are numbered in its step.
struct Wiring {
  std::vector<int> inputs;
  /// `kUnused` for an output that the graph does not need.
  std::vector<int> outputs;
  bool has_check = false;
  bool has_scalar = false;
};

auto fields(Record<Wiring> auto& w) { return std::tie(w.inputs, w.outputs, w.has_check, w.has_scalar); }

class KernelStep final : public Operation {
 public:
  KernelStep(std::shared_ptr<const Kernel> kernel, KernelCall call, Wiring wiring, std::string rivals)
      : kernel_(std::move(kernel)), call_(std::move(call)), wiring_(std::move(wiring)), rivals_(std::move(rivals)) {
    scratch_bytes_ = kernel_->scratch_bytes ? kernel_->scratch_bytes(call_) : 0;
    if (scratch_bytes_ < 0) {
      throw Error(ErrorCode::kProviderFailed, absl::StrCat(title(), " asks for ", scratch_bytes_, " bytes of scratch"));
    }
    for (std::size_t i = 0; i < call_.outputs.size(); ++i) {
      spare_offsets_.push_back(align_to(scratch_bytes_, kBufferAlignment));
      if (wiring_.outputs[i] != kUnused) continue;
      const auto& [dtype, shape] = call_.outputs[i];
      scratch_bytes_ = static_cast<std::int64_t>(spare_offsets_.back()) + (element_count(shape) * item_size(dtype));
    }
  }

  void run(RunContext& context) const override {
    KernelBuffers buffers = buffers_in(context);
    if (const auto* host = std::get_if<HostCode>(&kernel_->code)) {
      // The run holds the plan, and so this operation, until its work is done.
      context.call_on_host([this, host, buffers = std::move(buffers)] { blame([&] { host->run(call_, buffers); }); });
    } else if (const auto* library = std::get_if<LibraryCode>(&kernel_->code)) {
      context.call_with_stream([&](void* stream) { blame([&] { library->enqueue(call_, buffers, stream); }); });
    } else {
      blame([&] {
        const KernelLaunch launch = std::get<DeviceCode>(kernel_->code).launch(call_, buffers);
        context.launch(0, launch.groups, launch.arguments);
      });
    }
  }

  [[nodiscard]] Bytes save() const override {
    ArchiveWriter write;
    write(kernel_->op, kernel_->backend, kernel_->dtypes, kernel_->name, kernel_->revision, kernel_->outputs);
    write_attributes(write, call_.attributes);
    write(call_.inputs, call_.outputs, wiring_);
    return write.take();
  }

  [[nodiscard]] std::vector<Bytes> kernels() const override {
    const auto* device = std::get_if<DeviceCode>(&kernel_->code);
    return device != nullptr ? std::vector<Bytes>{describe_kernel(device->binary)} : std::vector<Bytes>{};
  }
  [[nodiscard]] std::int64_t scratch_bytes() const override { return scratch_bytes_; }
  [[nodiscard]] std::string summary() const override { return title() + rivals_; }

 private:
  [[nodiscard]] std::string title() const { return absl::StrCat("kernel \"", kernel_->name, "\" of ", kernel_->op); }

  template <typename Code>
  void blame(const Code& code) const {
    try {
      code();
    } catch (const Error& error) {
      throw Error(error.code(), title() + ": " + error.what());
    } catch (const std::exception& error) {
      throw Error(ErrorCode::kProviderFailed, title() + ": " + error.what());
    }
  }

  [[nodiscard]] KernelBuffers buffers_in(const RunContext& context) const {
    KernelBuffers buffers{.scratch = context.scratch()};
    for (const int input : wiring_.inputs) buffers.inputs.push_back(context.input(input));
    for (std::size_t i = 0; i < wiring_.outputs.size(); ++i) {
      const int output = wiring_.outputs[i];
      buffers.outputs.push_back(output != kUnused ? context.output(output)
                                                  : Address{buffers.scratch.value + spare_offsets_[i]});
    }
    if (wiring_.has_check) buffers.check = context.check(0);
    if (wiring_.has_scalar) buffers.scalar = context.scalar(0);
    return buffers;
  }

  std::shared_ptr<const Kernel> kernel_;
  KernelCall call_;
  Wiring wiring_;
  std::string rivals_;
  std::int64_t scratch_bytes_ = 0;
  /// Where each unused output is in the scratch memory.
  std::vector<std::uint64_t> spare_offsets_;
};

}  // namespace

std::unique_ptr<Operation> make_kernel_step(const Graph& graph, const Segment& segment, const Matches& matches) {
  const Match& match = matches.best;
  Wiring wiring{.has_check = !segment.checks.empty(), .has_scalar = !segment.scalars.empty()};
  for (const NodeId source : match.sources) {
    wiring.inputs.push_back(static_cast<int>(std::ranges::find(segment.inputs, source) - segment.inputs.begin()));
  }
  for (const std::size_t number : match.output_numbers) {
    const auto stored = std::ranges::find_if(
        segment.outputs, [&](NodeId id) { return graph[id].op != Op::kCall || output_number(graph[id]) == number; });
    wiring.outputs.push_back(stored == segment.outputs.end() ? kUnused
                                                             : static_cast<int>(stored - segment.outputs.begin()));
  }
  const std::string rivals = matches.objections.empty() ? "" : "; not " + absl::StrJoin(matches.objections, "; not ");
  return std::make_unique<KernelStep>(match.kernel, match.call, std::move(wiring), rivals);
}

std::unique_ptr<Operation> restore_kernel_step(const KernelRegistry& registry, ByteView state) {
  ArchiveReader read(state);
  Kernel saved;
  read(saved.op, saved.backend, saved.dtypes, saved.name, saved.revision, saved.outputs);
  KernelCall call{saved.op, read_attributes(read)};
  Wiring wiring;
  read(call.inputs, call.outputs, wiring);
  read.expect_end();
  if (wiring.inputs.size() != call.inputs.size() || wiring.outputs.size() != call.outputs.size()) {
    throw Error(ErrorCode::kBadFile, "a saved call of a kernel lacks some of its buffers");
  }

  const std::string title =
      absl::StrCat("the kernel \"", saved.name, "\" for ", saved.op, dtypes_text(saved.dtypes), " on ", saved.backend);
  const KernelList found = registry.find(saved.op, saved.backend, saved.dtypes);
  const auto kernel = std::ranges::find(found, saved.name, [](const auto& each) { return each->name; });
  if (kernel == found.end()) throw Error(ErrorCode::kMissingProvider, title + " is missing; register it first");
  if ((*kernel)->revision != saved.revision || (*kernel)->outputs != saved.outputs) {
    throw Error(ErrorCode::kVersionMismatch, title + " has another revision or other outputs than the saved one");
  }
  if ((*kernel)->available && !(*kernel)->available()) {
    throw Error(ErrorCode::kMissingProvider, title + " is not available on this machine");
  }
  return std::make_unique<KernelStep>(*kernel, std::move(call), std::move(wiring), "");
}

}  // namespace sinter
