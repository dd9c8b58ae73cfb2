// A kernel description: all that the code generator reads.
//
// It is a scalar program over a grid of at most five flat dimensions, and a schedule that says how to walk the grid.
// Shapes appear only in index arithmetic, whose coefficients are launch arguments, so one kernel serves many shapes.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "ir/archive.h"
#include "sinter/dtype.h"
#include "sinter/op.h"
#include "sinter/small_vector.h"

namespace sinter {

/// An integer in index arithmetic: fixed, or a launch argument of which only a divisor is known.
struct Size {
  /// The value if it is fixed, and otherwise a power of two that divides it.
  std::int64_t value = 0;
  /// Its position among the size arguments, counting from 1; 0 if it is fixed.
  std::uint32_t argument = 0;

  [[nodiscard]] bool is_fixed() const { return argument == 0; }
  [[nodiscard]] bool is(std::int64_t fixed) const { return is_fixed() && value == fixed; }
  [[nodiscard]] bool is_multiple_of(int factor) const { return value % factor == 0; }
  friend bool operator==(const Size&, const Size&) = default;
};

/// A dimension of the grid. One that a schedule does not use has extent 1.
enum class Dim : std::uint8_t {
  kBatch,    ///< A matmul's batch, the part of a split reduction, or the outer axes of a CPU loop.
  kRow,      ///< A matmul's M, or the lines of a CPU loop.
  kElement,  ///< A loop's elements, a reduction's results, or a matmul's N.
  kReduced,  ///< What a reduction runs over, or a matmul's K. In attention, the keys.
  kInner,    ///< In attention, the K of the matmul that gives the scores.
};
inline constexpr std::array kDims = {Dim::kBatch, Dim::kRow, Dim::kElement, Dim::kReduced, Dim::kInner};

/// One `T` for each dimension.
template <typename T>
struct PerDim {
  T& operator[](Dim dim) { return values[static_cast<std::size_t>(dim)]; }
  const T& operator[](Dim dim) const { return values[static_cast<std::size_t>(dim)]; }

  std::array<T, kDims.size()> values{};
};

/// The extents of a grid that has no `Dim::kInner`.
constexpr PerDim<std::int64_t> grid_of(std::int64_t batch, std::int64_t rows, std::int64_t elements,
                                       std::int64_t reduced) {
  return {{batch, rows, elements, reduced, 1}};
}

using ExprId = std::uint32_t;
inline constexpr ExprId kNoExpr = ~ExprId{0};

enum class ExprKind : std::uint8_t {
  // Indices. None is negative, but for the operand of a clamp or of `kBelow`.
  kDimension,  ///< The coordinate along the dimension `immediate`.
  kSum,        ///< Each operand times its size, plus the last size.
  kQuotient,   ///< The operand over sizes[0]. With 32-bit indices, sizes[1] and sizes[2] are its `Reciprocal`.
  kRemainder,  ///< operands[0] - operands[1] * sizes[0], operands[1] being their quotient.
  kClamp,      ///< The operand if it is in [0, sizes[0]), and otherwise any index that is.
  kLookup,     ///< An i64 value as an index below sizes[0]. If it is none, 0, and buffer `immediate` is set to 1.
  /// Where in its row an element goes in one pass of a merge sort. The operands are its key, its position in buffer
  /// `immediate`, and its coordinate in its row of sizes[0] keys. Sorted runs of 2^sizes[1] become runs of 2^sizes[2].
  kMergeRank,
  // Values.
  kLoad,         ///< The element of buffer `immediate` at an index, or the `run` of them that starts there.
  kPick,         ///< Element number `immediate` of a run.
  kScalar,       ///< Scalar argument number `immediate`.
  kConstant,     ///< `immediate` holds the bits.
  kPosition,     ///< An index as an i64.
  kBelow,        ///< Whether an index is in [0, sizes[0]).
  kChecked,      ///< operands[0]. operands[1] is a lookup, which is evaluated for its check.
  kApply,        ///< The elementwise `op`. An f16 or bf16 result stays in f32.
  kMultiplyAdd,  ///< operands[0] * operands[1] + operands[2], contracted where the target can.
  kRound,        ///< The operand rounded to `dtype`.
  /// `op` over `Dim::kReduced`. Argmax and argmin have the position as a second operand. `immediate` is 1 in a sum of
  /// products that may be contracted into it.
  kReduce,
  kProduct,  ///< The sum over `Dim::kReduced` of the product of the two operands.
  kScan,     ///< The running sum of operands[0] along `Dim::kReduced`. operands[1], if any, is the key of `Op::kScan`.
  kGuarded,  ///< Only as the value of a store: operands[0], which is stored only where operands[1] holds.
  kRun,      ///< Only as the value of a store: the operands, which are stored side by side.
  kScore,    ///< The sum over `Dim::kInner` of the product of the two operands. Only a product's left operand leads to
             ///< it.
  /// Only as the left operand of a product: the softmax of operands[0] along `Dim::kReduced`, with `op` as its
  /// exponential, times the finite operands[1] if there is one, rounded to `dtype`. A row of -infinity gives zeros if
  /// `immediate` is 1, and NaNs if it is 0.
  kSoftmax,
  /// The `BitField` of the u32 operands[0] whose first bit is the index operands[1], as an f32.
  kField,
  /// The i32 sum of the products of two u32s' bytes. Those of the first are below 128, and those of the second are
  /// signed.
  kByteDot,
};

struct Expr {
  ExprKind kind = ExprKind::kConstant;
  DType dtype = i64;
  Op op = Op::kInput;
  SmallVector<ExprId, 3> operands;
  SmallVector<Size, 3> sizes;
  std::uint64_t immediate = 0;
  /// The length of a run, which starts at a multiple of it. Only a GPU has runs, and only where all
  /// its lanes have the same index.
  int run = 1;

  friend bool operator==(const Expr&, const Expr&) = default;
};

/// An unsigned number of up to 8 bits, less `zero`. It lies within one byte of its word.
struct BitField {
  int width = 0;
  int zero = 0;

  static BitField of(const Expr& field) {
    return {static_cast<int>(field.immediate & 0xff), static_cast<int>(field.immediate >> 8)};
  }
  [[nodiscard]] std::uint64_t immediate() const { return width + (zero << 8); }
  [[nodiscard]] std::uint32_t mask() const { return (1U << width) - 1; }
};

/// For each expression, whether it is one of `roots` or they need it.
std::vector<bool> needed_for(const std::vector<Expr>& exprs, std::span<const ExprId> roots);
/// For each expression, whether it is or needs one of this kind.
std::vector<bool> depends_on_kind(const std::vector<Expr>& exprs, ExprKind kind);
/// Whether the expression reads the codes of quantized blocks.
inline bool reads_codes(const Expr& expr) { return expr.kind == ExprKind::kField || expr.kind == ExprKind::kByteDot; }
/// For each expression, whether it is or needs such a one.
std::vector<bool> depends_on_codes(const std::vector<Expr>& exprs);

/// Writes a value, rounded to `dtype`, to a buffer at an index.
struct Store {
  std::uint32_t buffer = 0;
  DType dtype = f32;
  ExprId index = 0;
  ExprId value = 0;
  /// Whether it happens at every point along `Dim::kReduced`, and not once for the whole of it.
  bool at_every_point = false;
  /// Whether what is stored at every point is the value's sum along `Dim::kElement`. Each thread stores the sum over
  /// its own rows, at its own coordinate along `Dim::kBatch`. Only the row schedule can, on a GPU with rows in
  /// registers.
  bool is_column_sum = false;
};

bool has_column_sums(std::span<const Store> stores);

/// For n below 2^31, n / d is `multiply_high(2 * n, multiplier) >> shift`.
struct Reciprocal {
  std::uint32_t multiplier = 0;
  std::uint32_t shift = 0;
};
Reciprocal reciprocal(std::uint32_t divisor);

enum class Schedule : std::uint8_t {
  kLoop,        ///< No reduction.
  kRow,         ///< Reductions, with vectors along `Dim::kReduced`.
  kColumn,      ///< Reductions, with vectors along `Dim::kElement`.
  kMatmul,      ///< Tiles in shared memory on a GPU, and in registers on the CPU.
  kTensorCore,  ///< An f16 or bf16 matmul through mma.sync.
  kWarpgroup,   ///< The same through wgmma, on Hopper.
  kScan,        ///< One running sum, with vectors along either dimension.
  kAttention,   ///< A matmul whose left operand is a softmax of scores, which are computed a block of keys at a time.
  kPipelined,   ///< A matmul on Hopper whose operands the copy engine can read.
  kPipelinedAttention,
  /// An f16 or bf16 matmul through Vulkan's cooperative matrices.
  kCooperative,
  /// A matmul whose left operand follows point by point from one or two scores, which are computed as in attention.
  kChain,
  kPipelinedChain,
  /// Attention and a chain in f16 or bf16, through mma.sync or cooperative matrices.
  kMatrixAttention,
  kMatrixChain,
};
std::string_view name(Schedule schedule);

/// Consecutive points along one dimension that a thread handles together, starting at a multiple of `lanes`.
/// On a GPU, `lanes` divides the extent in every schedule but the loop, unless rows are peeled.
struct Vectorization {
  Dim dim = Dim::kElement;
  int lanes = 1;
  /// In a GPU's row schedule, a contiguous index. Vectors then start where it is a multiple of `lanes`, and not where
  /// the coordinate is, and the ends of each row are *peeled* off. A row must be at least two vectors long.
  ExprId anchor = kNoExpr;

  [[nodiscard]] bool is_peeled() const { return anchor != kNoExpr; }
};

/// How the loop, row and column schedules spread a GPU workgroup. The thread counts are powers of two.
struct ThreadLayout {
  int along_elements = 1;
  int along_reduced = 1;
  /// The vectors that a thread has in flight; in a matmul, those of its epilogue.
  int unroll = 1;
  /// Whether `unroll` vectors a thread cover the reduced dimension, so that values stay in registers between passes.
  bool resident = false;
  /// How many of a thread's resident vectors are sure to be inside the row.
  int filled = 0;
  /// If not 0, the most vectors that a thread takes of a row, whose `copied_loads` it copies to shared memory once
  /// for all the passes. Only CUDA can.
  int copied = 0;
  /// The workgroups that share a row, each with `along_reduced` threads, or a pipelined matmul's right operand. More
  /// than one needs `has_clusters`.
  int cluster = 1;
  /// If not 0, CUDA's assembler leaves registers for so many workgroups of a reduction on a multiprocessor.
  int groups_per_unit = 0;

  [[nodiscard]] int threads() const { return along_elements * along_reduced; }
};

/// The part of a matmul that one workgroup does at a time, and how it reads its operands. A CPU loop that transposes
/// has a tile too, without a depth. On the CPU it is what scratch has room for, and the spans say how much is used.
struct MatmulTile {
  int rows = 0;
  int columns = 0;
  int depth = 0;
  /// On tensor cores, the tiles in shared memory at once: one being multiplied, and the others on their way.
  int stages = 0;
  Vectorization left;
  Vectorization right;
};

/// One axis of the windows that are the rows of a convolution's left operand.
struct WindowAxis {
  Size count;
  Size stride;
  Size padding;
  Size taps;
  Size dilation;
};

/// The roles in a pipelined kernel: one thread asks the copy engine for tiles, and `consumers` warpgroups multiply
/// them.
struct Pipeline {
  int consumers = 0;
  /// The consumers work on this many tiles at once. Two teams take turns, so that one's epilogue hides behind the
  /// other's products.
  int teams = 1;
  /// The `TensorMap`s that follow the argument block, one for each operand: the left and the right ones, or the
  /// two of each score and then the values.
  std::uint32_t maps = 0;
  /// The width and the height, if the left operand is windows. Their depth is taps of so many `channels`.
  std::vector<WindowAxis> windows;
  Size channels;
  /// In attention and chains, 1 in the first launch. It is 2 in the one that works only if that left a sum that is not
  /// finite, which the last buffer tells. It is a fixed 0 if the keys are one block.
  Size sweeps;
};

/// The elements that pad each line of an f16 or bf16 tile that a matrix unit reads. A line then has an odd number of
/// 16-byte chunks, so that a column of eight covers all the banks.
inline constexpr int kOperandPadding = 8;
constexpr int padded_line_bytes(int length) { return 2 * (length + kOperandPadding); }
/// Whichever way its lines run.
constexpr int padded_tile_bytes(int size, int depth) {
  return size < depth ? depth * padded_line_bytes(size) : size * padded_line_bytes(depth);
}

/// A CPU matmul whose tile has no more rows than this is thin: the tile has them all, and the right operand is not
/// packed.
inline constexpr int kMostThinRows = 4;
/// The rows of a CPU's register tile. With 2 or 4 vectors across, it leaves just enough of 16 or 32 registers for the
/// operands.
inline constexpr int kRegisterRows = 6;
/// A CPU goes down a tile in strips of this many rows, a multiple of the above and of any vector's lanes.
inline constexpr int kStripRows = 48;

struct KernelDescription {
  /// Operands come before their users.
  std::vector<Expr> exprs;
  std::vector<Store> stores;
  PerDim<Size> extents;

  Schedule schedule = Schedule::kLoop;
  /// Of the stores; in the loop, row and column schedules, of the loads too.
  Vectorization vector;
  ThreadLayout threads;
  MatmulTile tile;
  /// In attention, that of the scores. Its columns are the depth of `tile`, and its own depth covers `Dim::kInner`.
  MatmulTile score_tile;
  Pipeline pipeline;
  /// In a GPU's resident rows of one lane, the index `element * length + reduced`, or `kNoExpr`. What a workgroup loads
  /// and stores there is one stretch of memory, which goes through shared memory in vectors.
  ExprId row_tile = kNoExpr;
  /// How much of `Dim::kReduced` each part of a reduction covers.
  Size part_span;
  /// How much of `Dim::kElement` each workgroup covers: on the CPU, thin matmuls and scans aside, and where a GPU's
  /// workgroup takes many resident rows in turn.
  Size group_span;
  /// How much of `Dim::kRow` each workgroup covers on the CPU; 0 in a flat loop and a thin matmul.
  Size row_span;
  /// How far along the vectors' dimension the CPU may keep values in scratch, or 0: in the row schedule costly ones,
  /// between passes, and in the column schedule the running results.
  int kept_length = 0;
  Size groups;

  /// The argument block is the buffers' addresses, then the scalars, 8 bytes each, then the sizes.
  std::uint32_t buffer_count = 0;
  std::uint32_t scalar_count = 0;
  std::uint32_t size_count = 0;
  /// Whether indices and size arguments have 64 bits, and not 32.
  bool wide = false;
  /// If not 0, the size of an argument block that holds a `PackHeader`, and then one such block for each member.
  std::uint32_t pack_bytes = 0;

  [[nodiscard]] static std::uint32_t buffer_offset(std::uint64_t buffer) { return 8 * buffer; }
  [[nodiscard]] std::uint32_t scalar_offset(std::uint64_t scalar) const { return 8 * (buffer_count + scalar); }
  [[nodiscard]] std::uint32_t size_offset(std::uint32_t argument) const {
    return scalar_offset(scalar_count) + ((wide ? 8 : 4) * (argument - 1));
  }
  [[nodiscard]] std::uint32_t argument_bytes() const { return (size_offset(size_count + 1) + 7) / 8 * 8; }

  /// The first expression of this kind, or `kNoExpr`.
  [[nodiscard]] ExprId find(ExprKind kind) const;
  [[nodiscard]] bool has(ExprKind kind) const { return find(kind) != kNoExpr; }
  /// The first `kProduct` of a matmul.
  [[nodiscard]] ExprId product() const { return find(ExprKind::kProduct); }
  /// All of them. They have one left operand, and each has `MatmulTile::columns` columns of every tile.
  [[nodiscard]] std::vector<ExprId> products() const { return find_all(ExprKind::kProduct); }
  /// Attention has one, and a chain one or two. Each has the whole `score_tile`.
  [[nodiscard]] std::vector<ExprId> scores() const { return find_all(ExprKind::kScore); }
  /// What follows from them at each point: the operand of the softmax, or in a chain the product's left operand.
  [[nodiscard]] ExprId entry() const {
    return exprs[has(ExprKind::kSoftmax) ? find(ExprKind::kSoftmax) : product()].operands[0];
  }
  /// What the softmax's weights are multiplied by, or `kNoExpr`.
  [[nodiscard]] ExprId weight_factor() const {
    const ExprId softmax = find(ExprKind::kSoftmax);
    return softmax != kNoExpr && exprs[softmax].operands.size() > 1 ? exprs[softmax].operands[1] : kNoExpr;
  }
  [[nodiscard]] std::vector<ExprId> find_all(ExprKind kind) const;
};

/// The loads that go through a kernel's `row_tile`, and whether a store does.
std::vector<ExprId> tiled_loads(const KernelDescription& kernel);
bool is_tiled(const KernelDescription& kernel, const Store& store);

/// A name for profilers, such as `sinter_row_max_subtract_exp_sum_divide_f32`. It is an identifier, but not unique.
std::string kernel_name(const KernelDescription& kernel);

/// Workgroup `g` of a packed launch is workgroup `g % span` of member `g / span`, if that has so many.
struct PackHeader {
  std::uint32_t span = 0;
  /// Of the whole launch.
  std::uint32_t groups = 0;
};

/// One walk along `Dim::kReduced`: what can be reduced and stored given the results of the walks before it.
struct ReductionPass {
  std::vector<ExprId> reductions;
  std::vector<Store> stores;
};

/// The fewest walks that compute the kernel's reductions and its stores at every point, column sums aside.
std::vector<ReductionPass> reduction_passes(const KernelDescription& kernel);

auto fields(Record<Size> auto& s) { return std::tie(s.value, s.argument); }
auto fields(Record<Expr> auto& e) { return std::tie(e.kind, e.dtype, e.op, e.operands, e.sizes, e.immediate, e.run); }
auto fields(Record<Store> auto& s) {
  return std::tie(s.buffer, s.dtype, s.index, s.value, s.at_every_point, s.is_column_sum);
}
auto fields(Record<Vectorization> auto& v) { return std::tie(v.dim, v.lanes, v.anchor); }
auto fields(Record<ThreadLayout> auto& t) {
  return std::tie(t.along_elements, t.along_reduced, t.unroll, t.resident, t.filled, t.copied, t.cluster,
                  t.groups_per_unit);
}
auto fields(Record<MatmulTile> auto& t) { return std::tie(t.rows, t.columns, t.depth, t.stages, t.left, t.right); }
auto fields(Record<WindowAxis> auto& w) { return std::tie(w.count, w.stride, w.padding, w.taps, w.dilation); }
auto fields(Record<Pipeline> auto& p) {
  return std::tie(p.consumers, p.teams, p.maps, p.windows, p.channels, p.sweeps);
}
auto fields(Record<PerDim<Size>> auto& d) {
  return std::apply([](auto&... sizes) { return std::tie(sizes...); }, d.values);
}
auto fields(Record<KernelDescription> auto& k) {
  return std::tie(k.exprs, k.stores, k.extents, k.schedule, k.vector, k.threads, k.tile, k.score_tile, k.pipeline,
                  k.row_tile, k.part_span, k.group_span, k.row_span, k.kept_length, k.groups, k.buffer_count,
                  k.scalar_count, k.size_count, k.wide, k.pack_bytes);
}

}  // namespace sinter
