// Scans, sorts and scatters. Each takes several launches, its *stages*, which have grids of their own and hand their
// results on through scratch memory. A stage that reads an operand computes the nodes behind it on the way, and a
// scan's last stage computes those that follow it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <vector>

#include "fusers/kernels/draft.h"
#include "fusers/kernels/lowering/lowering.h"
#include "fusers/kernels/lowering/scalar_program.h"
#include "ir/lines.h"

namespace sinter {

/// Row-major elements that a stage can read: those of a node, or else those in a buffer, which it can also write.
struct Array {
  DType dtype = f32;
  Binding buffer;
  std::optional<NodeId> node = std::nullopt;
};

/// The stages of a segment that has an op along an axis, its core.
struct Stages {
  const Graph& graph;
  const Segment& segment;
  const DeviceProperties& device;
  NodeId core_id = 0;

  /// Scheduled, and in the order in which they run.
  std::vector<KernelDraft> drafts;
  std::int64_t scratch_bytes = 0;
  /// The draft that only copies an input to the output, if the output may take that input's memory instead.
  std::optional<std::size_t> copy = std::nullopt;

  [[nodiscard]] const Node& core() const { return graph[core_id]; }
  [[nodiscard]] bool on_cpu() const { return device.target.kind == DeviceKind::kCpu; }
  [[nodiscard]] Array operand(int index) const;
  /// One of the segment's outputs. But for a scan, the core is the only one.
  [[nodiscard]] Array result(std::int64_t index = 0) const;
  Array allocate(DType dtype, std::int64_t elements);
  /// Schedules a loop or a reduction, and adds it.
  void add(KernelDraft draft);
  /// Adds a stage that copies elements.
  void add_copy(const Array& from, const Array& to, std::int64_t elements);
};

bool has_stages(const Graph& graph, const Segment& segment);
/// Throws `kUnsupported` if the segment's other nodes or its outputs do not fit the core's stages.
Stages draft_stages(const Graph& graph, const Segment& segment, const DeviceProperties& device);

// The same for each op.
void add_scan(Stages& stages);
void add_argsort(Stages& stages);
void add_scatter(Stages& stages);

/// The program of one stage, while it is written.
class Stage {
 public:
  /// The arguments are the extents of `Dim::kElement` and `Dim::kReduced`.
  Stage(const Stages& stages, std::int64_t elements, std::int64_t reduced = 1);
  Stage(const Stage&) = delete;
  Stage& operator=(const Stage&) = delete;

  IndexAlgebra& algebra() { return program_.algebra; }
  ExprId along(Dim dim) { return algebra().dimension(dim, program_.extents[dim]); }

  /// Where in an array of these lines an element is.
  ExprId position(const Lines& lines, ExprId outer, ExprId coordinate, ExprId inner);
  /// The outer, middle and inner coordinates of `Dim::kElement`, taken as a position in an array of these lines.
  std::array<ExprId, 3> coordinates(const Lines& lines);

  ExprId apply(Op op, DType dtype, std::initializer_list<ExprId> operands);
  /// Whether an index is less than `bound`.
  ExprId below(ExprId index, std::int64_t bound);
  /// A value to store only where `condition` holds.
  ExprId guarded(ExprId value, ExprId condition);

  /// The program's number for a buffer.
  std::uint32_t buffer(const Binding& binding);
  ExprId read(const Array& array, ExprId position);
  void write(const Array& array, ExprId position, ExprId value, bool at_every_point = false);
  /// The value that each of the segment's outputs has at `position`, given the core's there.
  std::vector<ExprId> outputs_at(ExprId position, ExprId core);

  [[nodiscard]] KernelDraft draft() const { return make_draft(program_); }

 private:
  [[nodiscard]] ExprId core_at(ExprId position) const;

  const Stages& stages_;
  std::optional<ExprId> core_position_;
  ExprId core_value_ = 0;
  ScalarProgram program_;
  ElementReader element_of_;
};

}  // namespace sinter
