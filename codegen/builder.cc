#include "codegen/builder.h"

#include <numeric>
#include <utility>

#include "codegen/ir.h"
#include "sinter/error.h"

namespace sinter::codegen {
namespace {

namespace scf = mlir::scf;
namespace LLVM = mlir::LLVM;

bool has_vectors(const Val& a) { return a.builder().target().kind == DeviceKind::kCpu; }

// The parts of `values`, each broadcast to the lanes of its counterpart in `like`.
llvm::SmallVector<mlir::Value> flatten(const Vals& values, const Vals& like) {
  llvm::SmallVector<mlir::Value> parts;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const Val value = broadcast(values[i], like[i].lanes());
    for (std::size_t index = 0; index < value.parts().size(); ++index) parts.push_back(part(value, index));
  }
  return parts;
}

Vals unflatten(mlir::ValueRange parts, const Vals& like) {
  Vals values;
  for (const Val& model : like) {
    values.push_back(make_val(model.builder(), model.type(), model.lanes(), parts.take_front(model.parts().size())));
    parts = parts.drop_front(model.parts().size());
  }
  return values;
}

Val pick_lanes(const Val& a, const Val& b, llvm::ArrayRef<std::int32_t> picks) {
  const mlir::Value result = LLVM::ShuffleVectorOp::create(a.builder().ir().b, part(a), part(b), picks);
  return make_val(a.builder(), a.type(), static_cast<int>(picks.size()), result);
}

}  // namespace

Builder::Builder(Target target) : target_(std::move(target)), ir_(std::make_unique<Ir>()) {}
Builder::~Builder() = default;

Val Builder::approximate(Approximation /*function*/, const Val& /*a*/) {
  throw Error(ErrorCode::kInternal, "the target has no approximate instructions");
}

Val Builder::lane_numbers(Type type, int lanes) {
  if (target_.kind != DeviceKind::kCpu || lanes == 1) {
    Vals numbers;
    for (int i = 0; i < lanes; ++i) numbers.push_back(constant(type, i));
    return join(numbers);
  }
  llvm::SmallVector<llvm::APInt> numbers;
  for (int i = 0; i < lanes; ++i) numbers.emplace_back(bit_width(type), i);
  const auto values =
      mlir::DenseElementsAttr::get(llvm::cast<mlir::ShapedType>(part_type(*this, type, lanes)), numbers);
  return make_val(*this, type, lanes, mlir::arith::ConstantOp::create(ir_->b, values).getResult());
}

void Builder::when(const Val& condition, const std::function<void()>& body) {
  auto branch = scf::IfOp::create(ir_->b, part(condition), /*withElseRegion=*/false);
  const mlir::OpBuilder::InsertionGuard guard(ir_->b);
  ir_->b.setInsertionPointToStart(branch.thenBlock());
  body();
}

Vals Builder::either(const Val& condition, const Vals& like, const std::function<Vals()>& if_true,
                     const std::function<Vals()>& if_false) {
  mlir::ImplicitLocOpBuilder& b = ir_->b;
  const llvm::SmallVector<mlir::Value> models = flatten(like, like);
  auto branch = scf::IfOp::create(b, mlir::TypeRange(mlir::ValueRange{models}), part(condition),
                                  /*addThenBlock=*/true, /*addElseBlock=*/true);
  const mlir::OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(branch.thenBlock());
  scf::YieldOp::create(b, flatten(if_true(), like));
  b.setInsertionPointToStart(branch.elseBlock());
  scf::YieldOp::create(b, flatten(if_false(), like));
  return unflatten(branch.getResults(), like);
}

Vals Builder::loop(const Val& begin, const Val& end, std::int64_t step, const Vals& state,
                   const std::function<Vals(const Val&, const Vals&)>& body) {
  mlir::ImplicitLocOpBuilder& b = ir_->b;
  auto loop = scf::ForOp::create(b, part(begin), part(end), part(begin.constant(step)), flatten(state, state),
                                 [](auto&&...) {});
  const mlir::OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(loop.getBody());
  const Val counter = make_val(*this, begin.type(), 1, loop.getInductionVar());
  const Vals next = body(counter, unflatten(mlir::ValueRange(loop.getRegionIterArgs()), state));
  scf::YieldOp::create(b, flatten(next, state));
  Vals last = unflatten(loop.getResults(), state);
  if (target_.kind != DeviceKind::kVulkan) return last;
  // MLIR's conversion to SPIR-V sets a loop's results only in its body, so one that never runs leaves them undefined.
  b.setInsertionPointAfter(loop);
  for (std::size_t i = 0; i < last.size(); ++i) last[i] = select(begin < end, last[i], state[i]);
  return last;
}

void Builder::loop(const Val& begin, const Val& end, std::int64_t step, const std::function<void(const Val&)>& body) {
  loop(begin, end, step, {}, [&](const Val& counter, const Vals&) {
    body(counter);
    return Vals{};
  });
}

Vals repeat_while(const Vals& state, const std::function<Val(const Vals&)>& condition,
                  const std::function<Vals(const Vals&)>& step) {
  mlir::ImplicitLocOpBuilder& b = state.front().builder().ir().b;
  const int lanes = std::ranges::max(state, {}, &Val::lanes).lanes();
  Vals first;
  for (const Val& value : state) first.push_back(broadcast(value, lanes));
  const llvm::SmallVector<mlir::Value> parts = flatten(first, first);
  const mlir::TypeRange types(mlir::ValueRange{parts});
  const llvm::SmallVector<mlir::Location> locations(parts.size(), b.getLoc());
  auto loop = scf::WhileOp::create(b, types, parts);

  const mlir::OpBuilder::InsertionGuard guard(b);
  const mlir::ValueRange before = b.createBlock(&loop.getBefore(), {}, types, locations)->getArguments();
  scf::ConditionOp::create(b, part(any_lane(condition(unflatten(before, first)))), before);
  const mlir::ValueRange after = b.createBlock(&loop.getAfter(), {}, types, locations)->getArguments();
  scf::YieldOp::create(b, flatten(step(unflatten(after, first)), first));
  return unflatten(loop.getResults(), first);
}

Val broadcast(const Val& a, int lanes) {
  if (a.lanes() == lanes) return a;
  if (a.lanes() != 1) throw Error(ErrorCode::kInternal, "the operands of an instruction differ in lanes");
  if (!has_vectors(a)) return join(Vals(lanes, a));
  mlir::ImplicitLocOpBuilder& b = a.builder().ir().b;
  const mlir::Value empty = LLVM::PoisonOp::create(b, part_type(a.builder(), a.type(), lanes));
  const mlir::Value first = LLVM::InsertElementOp::create(b, empty, part(a), part(a.constant(Type::kI32, 0)));
  const Val source = make_val(a.builder(), a.type(), lanes, first);
  return pick_lanes(source, source, llvm::SmallVector<std::int32_t>(lanes, 0));
}

Val slice(const Val& a, int first, int count) {
  if (a.lanes() == 1) return broadcast(a, count);
  if (!has_vectors(a)) {
    return {a.builder(), a.type(), count, Val::Parts(a.parts().begin() + first, a.parts().begin() + first + count)};
  }
  if (count == 1) {
    const mlir::Value position = part(a.constant(Type::kI32, first));
    return make_val(a.builder(), a.type(), 1,
                    LLVM::ExtractElementOp::create(a.builder().ir().b, part(a), position).getRes());
  }
  llvm::SmallVector<std::int32_t> picks(count);
  std::iota(picks.begin(), picks.end(), first);
  return pick_lanes(a, a, picks);
}

Val join(const Vals& pieces) {
  Val::Parts parts;
  for (const Val& piece : pieces) {
    for (const void* scalar : piece.parts()) parts.push_back(scalar);
  }
  return {pieces.front().builder(), pieces.front().type(), static_cast<int>(parts.size()), parts};
}

Val shuffle(const Val& a, const std::vector<std::int32_t>& picks) { return pick_lanes(a, a, picks); }

// Interleaving the two halves of the block rotates the bits of (row, lane) by one, so log2(n) rounds swap them.
Vals transpose(Vals rows) {
  const auto size = static_cast<int>(rows.size());
  for (Val& row : rows) row = broadcast(row, size);
  for (int round = 1; round < size; round *= 2) {
    Vals next;
    for (int row = 0; row < size; ++row) {
      llvm::SmallVector<std::int32_t> picks;
      for (int i = 0; i < size; ++i) picks.push_back((row % 2 * size / 2) + (i / 2) + (i % 2 * size));
      next.push_back(pick_lanes(rows[row / 2], rows[(row + size) / 2], picks));
    }
    rows = std::move(next);
  }
  return rows;
}

Val fold_lanes(Val a, const std::function<Val(const Val&, const Val&)>& combine) {
  for (int half = a.lanes() / 2; half > 0; half /= 2) a = combine(slice(a, 0, half), slice(a, half, half));
  return a;
}

Val any_lane(const Val& a) { return fold_lanes(a, std::bit_or<>()); }

}  // namespace sinter::codegen
