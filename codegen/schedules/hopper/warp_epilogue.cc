#include "codegen/schedules/hopper/warp_epilogue.h"

#include <algorithm>
#include <utility>

#include "codegen/storage.h"
#include "ir/pipeline.h"

namespace sinter::codegen {
namespace {

// The registers that a piece's early loads may take: a residual, a gain and a bias.
constexpr int kMostEarlyWords = 32;
// Shared memory is swizzled in units of 16 bytes, of which a row of its banks has 8.
constexpr int kUnitElements = 4;
constexpr int kBankUnits = 8;

}  // namespace

WarpEpilogue::WarpEpilogue(const Hopper& hopper, const Frame& frame, TileOrigin origin, int blocks, Val buffer)
    : hopper_(hopper),
      gpu_(hopper.gpu()),
      frame_(frame),
      kernel_(frame.kernel()),
      origin_(std::move(origin)),
      blocks_(blocks),
      buffer_(std::move(buffer)),
      products_(kernel_.products()),
      width_(epilogue_columns(kernel_, kernel_.tile.columns)),
      lanes_(kernel_.vector.lanes),
      turns_(kWarpRows * width_ / (kWarpSize * lanes_)),
      along_(kernel_.vector.dim),
      across_(along_ == Dim::kRow ? Dim::kElement : Dim::kRow),
      in_warp_(hopper.pin(gpu_.thread()) % kWarpSize),
      analysis_(kernel_.exprs, kernel_.vector),
      grid_origin_(frame, analysis_),
      matrix_(grid_origin_.at(Dim::kBatch, origin_.batch)) {
  choose_early_loads();
  if (kernel_.threads.unroll > 1 && has_room(pieces(), 1)) first_words_ = load_early(in_warp_.constant(0));
}

bool WarpEpilogue::has_room(int pieces, int loads) const {
  const int piece_registers = static_cast<int>(products_.size()) * width_ / 2;
  return (pieces * piece_registers) + (loads * early_words_) <= data_registers(kernel_.pipeline.consumers);
}

WarpEpilogue::Place WarpEpilogue::start_of(const Val& piece) const {
  const int per_block = kernel_.tile.columns / width_;
  return {piece / per_block * kBlockRows, piece % per_block * width_};
}

WarpEpilogue::Place WarpEpilogue::place_of(int turn) const {
  const int per_line = (along_ == Dim::kRow ? kWarpRows : width_) / lanes_;
  const Val line = (in_warp_ / per_line) + (turn * kWarpSize / per_line);
  const Val in_line = in_warp_ % per_line * lanes_;
  return along_ == Dim::kRow ? Place{in_line, line} : Place{line, in_line};
}

Point WarpEpilogue::moved(const Point& from, Dim dim, const Place& start, const Place& place) const {
  const Val coordinate = dim == Dim::kRow ? origin_.row + frame_.index(start.row + place.row)
                                          : origin_.column + frame_.index(start.column + place.column);
  return from.at_or_idle(dim, coordinate, frame_.extent(dim));
}

// Neither the four rows of pairs that are stored together share a bank, nor the eight units, two apart, that are
// loaded.
Val WarpEpilogue::offset(int product, const Val& row, const Val& column) const {
  const Val unit = ((row * width_) + column) / kUnitElements;
  const Val swizzled = unit ^ (row % 4 * 2) ^ (unit / kBankUnits % 2);
  const Val element = (swizzled * kUnitElements) + (column % kUnitElements) + (product * kWarpRows * width_);
  return buffer_ + (element * item_size(f32));
}

void WarpEpilogue::choose_early_loads() {
  const std::vector<Expr>& exprs = kernel_.exprs;
  std::vector<bool> is_late(exprs.size());
  for (ExprId id = 0; id < exprs.size(); ++id) {
    is_late[id] = exprs[id].kind == ExprKind::kProduct || exprs[id].kind == ExprKind::kLookup ||
                  std::ranges::any_of(exprs[id].operands, [&](ExprId operand) { return is_late[operand]; });
  }
  std::vector<bool> is_needed(exprs.size());
  for (const ExprId root : roots_of(kernel_.stores)) is_needed[root] = true;
  for (auto id = static_cast<ExprId>(exprs.size()); id-- > 0;) {
    const Expr& expr = exprs[id];
    if (!is_needed[id] || expr.kind == ExprKind::kProduct) continue;
    for (const ExprId operand : expr.operands) is_needed[operand] = true;
    if (expr.kind != ExprKind::kLoad || is_late[id] || !analysis_.is_aligned(expr.operands[0])) continue;
    const int own = std::max(1, vector_bytes(kernel_, id) / 4) * (analysis_.depends_on(id, across_) ? turns_ : 1);
    if (early_words_ + own > kMostEarlyWords) continue;
    early_words_ += own;
    early_loads_.push_back(id);
  }
}

Vals WarpEpilogue::load_early(const Val& piece) const {
  const Place start = start_of(piece);
  Point line = moved(matrix_, along_, start, place_of(0));
  Vals words;
  for (const ExprId load : early_loads_) {
    for (int turn = 0; turn < (analysis_.depends_on(load, across_) ? turns_ : 1); ++turn) {
      words.push_back(gpu_.load_words(moved(line, across_, start, place_of(turn)).source_of(load), lanes_));
    }
  }
  return words;
}

// Of each 8 columns, thread t has 2 (t % 4) and the next, in row t / 4 and in that 8 further on.
void WarpEpilogue::put(const Vals& sums, int piece) const {
  const int per_block = kernel_.tile.columns / width_;
  for (int product = 0; product < std::ssize(products_); ++product) {
    const int first_column = (product * kernel_.tile.columns) + (piece % per_block * width_);
    for (int pair = 0; pair < width_ / 4; ++pair) {
      const Val place = offset(product, in_warp_ / 4, (in_warp_ % 4 * 2) + (pair / 2 * 8));
      gpu_.store_shared(place + (pair % 2 * 8 * width_ * item_size(f32)),
                        slice(sums[piece / per_block], (first_column / 2) + (2 * pair), 2));
    }
  }
}

Val WarpEpilogue::get(int product, const Place& place) const {
  const int run = along_ == Dim::kRow ? 1 : std::min(lanes_, kUnitElements);
  Vals runs;
  for (int i = 0; i < lanes_; i += run) {
    const Val from = along_ == Dim::kRow ? offset(product, place.row + i, place.column)
                                         : offset(product, place.row, place.column + i);
    runs.push_back(gpu_.load_shared(from, Type::kF32, run));
  }
  return join(runs);
}

void WarpEpilogue::finish_piece(const Val& piece, const Vals& early, int turns_at_once) const {
  const Place start = start_of(piece);
  Point line = moved(matrix_, along_, start, place_of(0));
  const auto define_early = [&](Point& point, bool is_across, int turn) {
    auto words = early.begin();
    for (const ExprId load : early_loads_) {
      const DType dtype = kernel_.exprs[load].dtype;
      if (analysis_.depends_on(load, across_) == is_across) {
        point.define(load, from_bits(GpuBuilder::unpack_words(words[turn], item_size(dtype), lanes_), dtype));
      }
      words += analysis_.depends_on(load, across_) ? turns_ : 1;
    }
  };
  define_early(line, false, 0);
  line.hoist(roots_of(kernel_.stores), across_);

  hopper_.warp_barrier();
  for (int first = 0; first < turns_; first += turns_at_once) {
    std::vector<Point> points;
    for (int turn = first; turn < first + turns_at_once; ++turn) {
      points.push_back(moved(line, across_, start, place_of(turn)));
      define_early(points.back(), true, turn);
      for (int product = 0; product < std::ssize(products_); ++product) {
        points.back().define(products_[product], get(product, place_of(turn)));
      }
    }
    store_all(points, kernel_.stores);
  }
  hopper_.warp_barrier();
}

void WarpEpilogue::finish_in_a_loop(const Vals& sums) const {
  gpu_.loop(in_warp_.constant(0), in_warp_.constant(pieces()), 1, [&](const Val& piece) {
    const Vals early = load_early(piece);
    for (int i = 0; i < pieces(); ++i) gpu_.when(piece == i, [&] { put(sums, i); });
    finish_piece(piece, early, 1);
  });
}

void WarpEpilogue::finish(const Vals& sums) const {
  if (kernel_.threads.unroll == 1) {
    finish_in_a_loop(sums);
    return;
  }
  Vals next = first_words_;
  for (int piece = 0; piece < pieces(); ++piece) {
    put(sums, piece);
    const int left = pieces() - piece - 1;
    const Vals early = next.empty() ? load_early(in_warp_.constant(piece)) : next;
    next = left > 0 && has_room(left + 1, 2) ? load_early(in_warp_.constant(piece + 1)) : Vals();
    finish_piece(in_warp_.constant(piece), early, has_room(left + 1, 1) ? turns_ : 1);
  }
}

}  // namespace sinter::codegen
