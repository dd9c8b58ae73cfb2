// The operation that launches generated kernels, and the path to it from a segment.
#include <algorithm>
#include <cstring>
#include <string>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/strings/str_cat.h"
#include "fusers/kernels/blocking.h"
#include "fusers/kernels/cpu_grids.h"
#include "fusers/kernels/draft.h"
#include "fusers/kernels/lowering.h"
#include "fusers/kernels/scheduling.h"
#include "fusers/kernels/splitting.h"
#include "fusers/kernels/stages.h"
#include "fusers/kernels/unrolling.h"
#include "sinter/fusion.h"

namespace sinter {
namespace {

/// An output that may take an input's memory.
struct Overwrite {
  std::int64_t input = 0;
  std::int64_t output = 0;

  friend bool operator==(const Overwrite&, const Overwrite&) = default;
};

struct KernelSequence {
  std::vector<Launch> launches;
  std::int64_t scratch_bytes = 0;
  std::vector<Overwrite> overwrites;
  std::string summary;
  /// The launch that only copies an input to the output, and is left out when they are the same memory; or -1.
  int copy = -1;
};

auto fields(Record<Overwrite> auto& o) { return std::tie(o.input, o.output); }
auto fields(Record<KernelSequence> auto& s) {
  return std::tie(s.launches, s.scratch_bytes, s.overwrites, s.summary, s.copy);
}

class GeneratedKernels final : public Operation {
 public:
  explicit GeneratedKernels(KernelSequence sequence) : sequence_(std::move(sequence)) {}

  void run(RunContext& context) const override {
    for (int kernel = 0; kernel < std::ssize(sequence_.launches); ++kernel) {
      const Launch& launch = sequence_.launches[kernel];
      if (kernel == sequence_.copy && address(context, launch.buffers.front()) == context.output(0).value) continue;
      absl::InlinedVector<std::uint64_t, 64> block(launch.arguments.size() / 8);
      std::memcpy(block.data(), launch.arguments.data(), launch.arguments.size());
      std::uint64_t* word = block.data();
      for (const Binding& binding : launch.buffers) *word++ = address(context, binding);
      for (const std::uint32_t scalar : launch.scalars) *word++ = context.scalar(static_cast<int>(scalar));
      context.launch(kernel, launch.groups, std::as_bytes(std::span(block.data(), block.size())));
    }
  }

  [[nodiscard]] Bytes save() const override { return encode(sequence_); }

  [[nodiscard]] std::vector<Bytes> kernels() const override {
    std::vector<Bytes> descriptions;
    descriptions.reserve(sequence_.launches.size());
    for (const Launch& launch : sequence_.launches) descriptions.push_back(launch.description);
    return descriptions;
  }

  [[nodiscard]] std::int64_t scratch_bytes() const override { return sequence_.scratch_bytes; }
  [[nodiscard]] bool can_overwrite(int input, int output) const override {
    return std::ranges::count(sequence_.overwrites, Overwrite{input, output}) > 0;
  }
  [[nodiscard]] std::string summary() const override { return sequence_.summary; }

 private:
  static std::uint64_t address(const RunContext& context, const Binding& binding) {
    const auto index = static_cast<int>(binding.index);
    switch (binding.kind) {
      case Binding::Kind::kInput:
        return context.input(index).value;
      case Binding::Kind::kOutput:
        return context.output(index).value;
      case Binding::Kind::kCheck:
        return context.check(index).value;
      default:
        return context.scratch().value + binding.index;
    }
  }

  KernelSequence sequence_;
};

// A thread does all the loads of a point before its stores. So an input may be overwritten if it is read only at the
// index of the store, and no later pass reads it again.
std::vector<Overwrite> find_overwrites(const KernelDraft& draft) {
  const KernelDescription& kernel = draft.kernel;
  std::vector<Store> last_stores;
  if (kernel.schedule == Schedule::kLoop && !draft.blocked) last_stores = kernel.stores;
  if (const auto passes = reduction_passes(kernel); !passes.empty()) last_stores = passes.back().stores;

  std::vector<std::vector<const Expr*>> loads(draft.buffers.size());
  for (const Expr& expr : kernel.exprs) {
    if (expr.kind == ExprKind::kLoad) loads[expr.immediate].push_back(&expr);
  }
  std::vector<Overwrite> overwrites;
  for (const Store& store : last_stores) {
    // Every thread loads a lone element, and one that came late would check the new value as a take's index.
    if (draft.buffers[store.buffer].bytes == item_size(store.dtype)) continue;
    for (std::size_t buffer = 0; buffer < loads.size(); ++buffer) {
      if (loads[buffer].size() != 1) continue;
      const Expr& load = *loads[buffer][0];
      if (load.operands[0] == store.index && item_size(load.dtype) == item_size(store.dtype)) {
        overwrites.push_back({draft.buffers[buffer].index, draft.buffers[store.buffer].index});
      }
    }
  }
  return overwrites;
}

std::string describe(const KernelDraft& draft) {
  const KernelDescription& kernel = draft.kernel;
  std::string text = absl::StrCat(std::string(name(kernel.schedule)), " kernel, ");
  if (!kernel.row_span.is(0)) {
    absl::StrAppend(&text, kernel.vector.lanes, " lanes, ", kernel.tile.rows > 0 ? "in transposed tiles" : "in lines");
  } else if (kernel.tile.rows > 0) {
    absl::StrAppend(&text, kernel.tile.rows, "x", kernel.tile.columns, "x", kernel.tile.depth, " tiles");
  } else if (draft.blocked) {
    absl::StrAppend(&text, "a block to a thread");
  } else {
    absl::StrAppend(&text, kernel.vector.lanes, kernel.vector.lanes == 1 ? " lane" : " lanes");
  }
  if (kernel.threads.resident) absl::StrAppend(&text, ", rows in registers");
  if (!kernel.part_span.is(0)) absl::StrAppend(&text, ", ", draft.extent(Dim::kBatch), " parts");
  return text;
}

void check_support(const KernelDraft& draft, const DeviceProperties& device) {
  if (!device.target.has_f64 && std::ranges::count(draft.kernel.exprs, f64, &Expr::dtype) > 0) {
    throw Error(ErrorCode::kUnsupported, device.name + " cannot compute in f64");
  }
}

void append(KernelSequence& sequence, KernelDraft draft, const DeviceProperties& device) {
  absl::StrAppend(&sequence.summary, sequence.launches.empty() ? "" : "; then ", describe(draft));
  sequence.launches.push_back(generalize(std::move(draft), device.max_argument_bytes));
  const std::size_t bytes = sequence.launches.back().arguments.size();
  if (std::cmp_greater(bytes, device.max_argument_bytes)) {
    throw Error(ErrorCode::kUnsupported, absl::StrCat("a kernel needs ", bytes, " bytes of arguments, and ",
                                                      device.name, " takes ", device.max_argument_bytes));
  }
}

KernelSequence sequence_of(Stages stages) {
  KernelSequence sequence{.scratch_bytes = stages.scratch_bytes};
  if (stages.copy) {
    sequence.copy = static_cast<int>(*stages.copy);
    sequence.overwrites = find_overwrites(stages.drafts[*stages.copy]);
  }
  for (KernelDraft& draft : stages.drafts) {
    check_support(draft, stages.device);
    append(sequence, std::move(draft), stages.device);
  }
  return sequence;
}

}  // namespace

std::unique_ptr<Operation> generate_kernels(const Graph& graph, const Segment& segment,
                                            const DeviceProperties& device) {
  if (has_stages(graph, segment)) {
    return std::make_unique<GeneratedKernels>(sequence_of(draft_stages(graph, segment, device)));
  }
  ScalarProgram program = lower(graph, segment);
  KernelDraft draft = make_draft(program);
  check_support(draft, device);
  if (is_worth_unrolling(draft)) {
    program = unroll_reductions(program);
    draft = make_draft(program);
  }
  if (std::optional<ScalarProgram> moved = regrid_for_cpu(program, draft, device)) {
    program = std::move(*moved);
    draft = make_draft(program);
  }
  if (std::optional<KernelDraft> blocked = block_loop(program, draft, device)) draft = std::move(*blocked);
  const bool has_results = !std::ranges::all_of(program.stores, &Store::at_every_point);
  schedule(draft, device, has_results ? Splitting::kAllowed : Splitting::kForbidden);

  KernelSequence sequence;
  const std::int64_t parts = matmul_parts(draft, device);
  if (parts == 1 && draft.kernel.part_span.is(0)) {
    sequence.overwrites = find_overwrites(draft);
    append(sequence, std::move(draft), device);
  } else {
    SplitReduction split = parts > 1 ? split_matmul(program, parts) : split_reduction(std::move(program), draft.kernel);
    if (parts > 1) schedule(split.partial, device, Splitting::kForbidden);
    schedule(split.combining, device, Splitting::kForbidden);
    sequence.scratch_bytes = split.scratch_bytes;
    append(sequence, std::move(split.partial), device);
    append(sequence, std::move(split.combining), device);
  }
  return std::make_unique<GeneratedKernels>(std::move(sequence));
}

std::unique_ptr<Operation> restore_kernels(ByteView state) {
  auto sequence = decode<KernelSequence>(state);
  for (const Launch& launch : sequence.launches) {
    if (launch.buffers.empty() || launch.arguments.size() % 8 != 0 ||
        launch.arguments.size() / 8 < launch.buffers.size() + launch.scalars.size()) {
      throw Error(ErrorCode::kBadFile, "a saved launch has no room for its arguments");
    }
  }
  return std::make_unique<GeneratedKernels>(std::move(sequence));
}

}  // namespace sinter
