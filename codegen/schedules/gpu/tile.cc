#include "codegen/schedules/gpu/tile.h"

#include <algorithm>
#include <vector>

#include "codegen/storage.h"

namespace sinter::codegen {
namespace {

// Added to each line of accumulators, so that the rows of a tensor-core fragment fall in different banks.
constexpr int kLinePadding = 8;
// Of all the products together.
constexpr int kFewestSlabLines = 16;

// In shared memory the accumulators are lines that run the way the epilogue's vectors do: rows, or else columns.
bool has_columns_as_lines(const KernelDescription& kernel) { return kernel.vector.dim == Dim::kRow; }

int line_length(const KernelDescription& kernel) {
  return has_columns_as_lines(kernel) ? kernel.tile.rows : kernel.tile.columns;
}

int line_bytes(const KernelDescription& kernel) {
  return (line_length(kernel) + kLinePadding) * shared_size(compute_type(kernel.exprs[kernel.product()].dtype));
}

/// Accumulators that lie side by side in a line.
struct Run {
  Val line;
  Val place;
  Val values;
  int product;
  decltype(Fragment::store_block) store_block;
};

std::vector<Run> runs_of(std::span<const Fragment> fragments, bool columns_are_lines) {
  std::vector<Run> runs;
  for (const auto& [row, column, values, product, store_block] : fragments) {
    if (!columns_are_lines) runs.push_back({row, column, values, product, store_block});
    if (columns_are_lines && store_block) runs.push_back({column, row, values, product, store_block});
    for (int i = 0; columns_are_lines && i < values.lanes(); ++i) {
      runs.push_back({column + i, row, lane(values, i), product, {}});
    }
  }
  return runs;
}

}  // namespace

TileVector::TileVector(GpuBuilder& gpu, const Frame& frame, const TileOperand& operand, const Val& turn) {
  const int per_row = operand.fast_size() / operand.lanes;
  const int rows_per_turn = frame.kernel().threads.threads() / per_row;
  const Val row = gpu.thread() / per_row;
  slow = rows_per_turn > operand.slow_size() ? row % operand.slow_size() : row + (turn * rows_per_turn);
  fast = gpu.thread() % per_row * operand.lanes;
}

int TileVector::turns(const Frame& frame, const TileOperand& operand) {
  return std::max(1, operand.size * operand.depth / operand.lanes / frame.kernel().threads.threads());
}

void TileVector::visit(const Frame& frame, const TileOperand& operand, const Val& k,
                       const std::function<void(Point&, const Val&)>& use) const {
  const bool along_depth = operand.runs_along_depth();
  const Val outer = operand.outer_start + frame.index(along_depth ? slow : fast);
  const Val depth = k + frame.index(along_depth ? fast : slow);
  const Val end = frame.extent(operand.summed);
  const Point line = operand.matrix.at_or_idle(operand.outer, outer, frame.extent(operand.outer));
  Point point = line.at_or_idle(operand.summed, depth, end);
  use(point, depth < end);
}

Padding::Padding(const Frame& frame, const TileOperand& operand) : core(operand.value) {
  const std::vector<Expr>& exprs = frame.kernel().exprs;
  const auto is_zero = [&](ExprId id) { return exprs[id].kind == ExprKind::kConstant && exprs[id].immediate == 0; };
  while (exprs[core].op == Op::kWhere) {
    const auto& choice = exprs[core].operands;
    if (!is_zero(choice[1]) && !is_zero(choice[2])) break;
    guards.push_back({choice[0], is_zero(choice[2])});
    core = choice[is_zero(choice[2]) ? 1 : 2];
  }
}

bool Padding::is_whole_load(const Frame& frame, const TileOperand& operand) const {
  const Expr& load = frame.kernel().exprs[core];
  const auto is_uniform = [&](const Guard& guard) {
    return operand.analysis.pattern(guard.condition) == LanePattern::kUniform;
  };
  return load.kind == ExprKind::kLoad && operand.analysis.is_aligned(load.operands[0]) &&
         std::ranges::all_of(guards, is_uniform);
}

Val Padding::passes(Point& point, Val inside) const {
  for (const auto& [condition, wanted] : guards) inside = inside & (wanted ? point[condition] : ~point[condition]);
  return inside;
}

int least_epilogue_bytes(const KernelDescription& kernel) { return kFewestSlabLines * line_bytes(kernel); }

void emit_epilogue(GpuBuilder& gpu, const Frame& frame, const TileOrigin& origin, std::span<const Fragment> fragments,
                   int shared_bytes) {
  const KernelDescription& kernel = frame.kernel();
  const Type type = compute_type(kernel.exprs[kernel.product()].dtype);
  const int lanes = kernel.vector.lanes;
  const bool columns_are_lines = has_columns_as_lines(kernel);
  const Dim along = kernel.vector.dim;
  const Dim across = columns_are_lines ? Dim::kElement : Dim::kRow;
  const auto start = [&](Dim dim) { return dim == Dim::kRow ? origin.row : origin.column; };
  const int lines = columns_are_lines ? kernel.tile.columns : kernel.tile.rows;
  const std::vector<ExprId> products = kernel.products();
  int slab_lines = lines;  // Those of each product that are in shared memory at a time.
  while (std::ssize(products) * slab_lines * line_bytes(kernel) > shared_bytes) slab_lines /= 2;
  const auto offset = [&](int product, const Val& line, const Val& place) {
    return (line * line_bytes(kernel)) + (place * shared_size(type)) + (product * slab_lines * line_bytes(kernel));
  };

  // A thread keeps to its place in the lines, so it loads a bias once.
  const int per_line = line_length(kernel) / lanes;
  const int lines_per_turn = kernel.threads.threads() / per_line;
  const int unroll = std::clamp(slab_lines / lines_per_turn, 1, kernel.threads.unroll);
  const Val place = gpu.thread() % per_line * lanes;
  const LaneAnalysis analysis(kernel.exprs, kernel.vector);
  const Point grid_origin(frame, analysis);
  const Point matrix = grid_origin.at(Dim::kBatch, origin.batch);
  Point in_line = matrix.at_or_idle(along, start(along) + frame.index(place), frame.extent(along));
  in_line.hoist(roots_of(kernel.stores), across);

  const auto finish_lines = [&](const Val& first_line, const Val& at) {
    std::vector<Point> points;
    for (int i = 0; i < unroll; ++i) {
      const Val line = at + (i * lines_per_turn);
      points.push_back(
          in_line.at_or_idle(across, start(across) + frame.index(first_line + line), frame.extent(across)));
      for (int product = 0; product < std::ssize(products); ++product) {
        points.back().define(products[product], gpu.load_shared(offset(product, line, place), type, lanes));
      }
    }
    store_all(points, kernel.stores);
  };
  const auto finish_slab = [&](const Val& first_line) {
    gpu.barrier();
    gpu.loop(gpu.thread() / per_line, place.constant(slab_lines), std::int64_t{lines_per_turn} * unroll,
             [&](const Val& at) { finish_lines(first_line, at); });
  };

  const auto put = [&](const Run& run, const Val& line) {
    if (run.store_block) {
      run.store_block(offset(run.product, line, run.place), line_bytes(kernel), columns_are_lines);
    } else {
      gpu.store_shared(offset(run.product, line, run.place), run.values);
    }
  };
  const std::vector<Run> runs = runs_of(fragments, columns_are_lines);
  if (slab_lines == lines) {
    for (const Run& run : runs) put(run, run.line);
    finish_slab(place.constant(0));
    return;
  }
  gpu.loop(place.constant(0), place.constant(lines), slab_lines, [&](const Val& first_line) {
    for (const Run& run : runs) {
      const Val line = run.line - first_line;
      gpu.when(line < slab_lines, [&] { put(run, line); });
    }
    finish_slab(first_line);
    gpu.barrier();
  });
}

}  // namespace sinter::codegen
