#include "fusers/kernels/lowering/stages.h"

#include <algorithm>
#include <string>
#include <utility>

#include "fusers/kernels/scheduling/scheduling.h"
#include "runtime/backend.h"

namespace sinter {
namespace {

[[noreturn]] void refuse(const Node& core) {
  throw Error(ErrorCode::kUnsupported,
              "generate_kernels: the rest of the segment does not fit its " + std::string(info(core.op).name));
}

auto find_core(const Graph& graph, const Segment& segment) {
  return std::ranges::find(segment.nodes, OpClass::kAlongAxis, [&](NodeId id) { return graph[id].op_class(); });
}

void check_fit(const Stages& stages) {
  const Node& core = stages.core();
  for (const NodeId id : stages.segment.nodes) {
    if (id != stages.core_id && stages.graph[id].op_class() > OpClass::kElementwise) refuse(core);
  }
  for (const NodeId id : stages.segment.outputs) {
    if (core.op == Op::kScan ? stages.graph[id].elements() != core.elements() : id != stages.core_id) refuse(core);
  }
}

}  // namespace

Array Stages::operand(int index) const { return {graph.operand(core(), index).dtype, {}, core().operands[index]}; }

Array Stages::result(std::int64_t index) const {
  const Node& node = graph[segment.outputs[index]];
  return {node.dtype, {Binding::Kind::kOutput, index, node.bytes()}};
}

Array Stages::allocate(DType dtype, std::int64_t elements) {
  const Binding buffer{Binding::Kind::kScratch, scratch_bytes, elements * item_size(dtype)};
  scratch_bytes += round_up(buffer.bytes, kBufferAlignment);
  return {dtype, buffer};
}

void Stages::add(KernelDraft draft) {
  schedule(draft, device, Splitting::kForbidden);
  drafts.push_back(std::move(draft));
}

void Stages::add_copy(const Array& from, const Array& to, std::int64_t elements) {
  Stage stage(*this, elements);
  const ExprId position = stage.along(Dim::kElement);
  stage.write(to, position, stage.read(from, position));
  add(stage.draft());
}

bool has_stages(const Graph& graph, const Segment& segment) { return find_core(graph, segment) != segment.nodes.end(); }

Stages draft_stages(const Graph& graph, const Segment& segment, const DeviceProperties& device) {
  Stages stages{graph, segment, device, *find_core(graph, segment)};
  check_fit(stages);
  const Op op = stages.core().op;
  if (op == Op::kScan) add_scan(stages);
  if (op == Op::kArgSort) add_argsort(stages);
  if (op == Op::kScatter) add_scatter(stages);
  return stages;
}

Stage::Stage(const Stages& stages, std::int64_t elements, std::int64_t reduced)
    : stages_(stages),
      element_of_(read_elements(stages.graph, stages.segment, program_,
                                [this](NodeId, ExprId position) { return core_at(position); })) {
  program_.extents = grid_of(1, 1, elements, reduced);
}

ExprId Stage::position(const Lines& lines, ExprId outer, ExprId coordinate, ExprId inner) {
  return algebra().scale_add(algebra().scale_add(outer, lines.length, coordinate), lines.inner, inner);
}

std::array<ExprId, 3> Stage::coordinates(const Lines& lines) {
  const ExprId element = along(Dim::kElement);
  const ExprId above = algebra().quotient(element, lines.inner);
  return {algebra().quotient(above, lines.length), algebra().remainder(above, lines.length),
          algebra().remainder(element, lines.inner)};
}

ExprId Stage::apply(Op op, DType dtype, std::initializer_list<ExprId> operands) {
  return algebra().value({ExprKind::kApply, dtype, op, operands});
}

ExprId Stage::below(ExprId index, std::int64_t bound) {
  return algebra().value({ExprKind::kBelow, boolean, {}, {index}, {{bound}}});
}

ExprId Stage::guarded(ExprId value, ExprId condition) {
  return algebra().value({ExprKind::kGuarded, algebra().exprs()[value].dtype, {}, {value, condition}});
}

std::uint32_t Stage::buffer(const Binding& binding) {
  std::vector<Binding>& buffers = program_.buffers;
  const auto is_same = [&](const Binding& known) { return fields(known) == fields(binding); };
  const auto number = static_cast<std::uint32_t>(std::ranges::find_if(buffers, is_same) - buffers.begin());
  if (number == buffers.size()) buffers.push_back(binding);
  return number;
}

ExprId Stage::read(const Array& array, ExprId position) {
  if (array.node) return element_of_(*array.node, position);
  return algebra().value({ExprKind::kLoad, array.dtype, {}, {position}, {}, buffer(array.buffer)});
}

void Stage::write(const Array& array, ExprId position, ExprId value, bool at_every_point) {
  program_.stores.push_back({buffer(array.buffer), array.dtype, position, value, at_every_point});
}

std::vector<ExprId> Stage::outputs_at(ExprId position, ExprId core) {
  core_position_ = position;
  core_value_ = core;
  std::vector<ExprId> values;
  values.reserve(stages_.segment.outputs.size());
  for (const NodeId id : stages_.segment.outputs) {
    values.push_back(value_to_store(algebra(), element_of_(id, position)));
  }
  return values;
}

ExprId Stage::core_at(ExprId position) const {
  if (position != core_position_) refuse(stages_.core());
  return core_value_;
}

}  // namespace sinter
