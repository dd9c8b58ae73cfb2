#include "codegen/ir.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <vector>

#include "sinter/error.h"

namespace sinter::codegen {
namespace {

// A context keeps every attribute and type that was ever made in it, so it is retired after this many compilations.
// That is enough for the cost of a new one not to count.
constexpr int kMostCompilations = 256;

struct ContextPool {
  std::mutex mutex;
  std::vector<std::unique_ptr<mlir::MLIRContext>> idle;
  /// Of each context, idle or not, so far.
  std::map<const mlir::MLIRContext*, int> compilations;
};

// Never destroyed: a thread may compile while the process exits. It is made as the library is loaded, since
// ThreadSanitizer could not see this file's guard of a local static.
ContextPool& pool = *new ContextPool;

}  // namespace

ContextLease::ContextLease() {
  {
    const std::scoped_lock lock(pool.mutex);
    if (!pool.idle.empty()) {
      context_ = std::move(pool.idle.back());
      pool.idle.pop_back();
      return;
    }
  }
  context_ = std::make_unique<mlir::MLIRContext>(mlir::MLIRContext::Threading::DISABLED);
  context_->loadDialect<mlir::arith::ArithDialect, mlir::math::MathDialect, mlir::scf::SCFDialect>();
}

ContextLease::~ContextLease() {
  const std::scoped_lock lock(pool.mutex);
  if (++pool.compilations[context_.get()] < kMostCompilations) {
    pool.idle.push_back(std::move(context_));
  } else {
    pool.compilations.erase(context_.get());
  }
}

Ir::Ir()
    : handler(context.get(),
              [this](mlir::Diagnostic& diagnostic) {
                diagnostics += "\n" + diagnostic.str();
                return mlir::success();
              }),
      b(mlir::UnknownLoc::get(context.get()), context.get()),
      module(mlir::ModuleOp::create(b.getLoc())) {
  b.setInsertionPointToStart(module->getBody());
}

void Ir::require(mlir::LogicalResult result, std::string_view step) const {
  if (mlir::failed(result)) throw Error(ErrorCode::kInternal, std::string(step) + " failed" + diagnostics);
}

mlir::Type vector_of(mlir::Type element, int lanes) {
  return lanes == 1 ? element : mlir::VectorType::get({lanes}, element);
}

mlir::Type part_type(Builder& builder, Type type, int lanes) {
  mlir::ImplicitLocOpBuilder& b = builder.ir().b;
  mlir::Type element = b.getIntegerType(bit_width(type));
  if (is_float(type)) element = type == Type::kF32 ? b.getF32Type() : b.getF64Type();
  return vector_of(element, builder.target().kind == DeviceKind::kCpu ? lanes : 1);
}

Val make_val(Builder& builder, Type type, int lanes, mlir::ValueRange parts) {
  Val::Parts opaque;
  for (const mlir::Value value : parts) opaque.push_back(value.getAsOpaquePointer());
  return {builder, type, lanes, std::move(opaque)};
}

Val map_parts(Type result, std::initializer_list<Val> operands, PartFunction function) {
  Builder& builder = operands.begin()->builder();
  const int lanes = std::ranges::max(operands, {}, &Val::lanes).lanes();
  llvm::SmallVector<Val, 3> spread;
  for (const Val& operand : operands) spread.push_back(broadcast(operand, lanes));
  llvm::SmallVector<mlir::Value> parts;
  for (std::size_t index = 0; index < spread[0].parts().size(); ++index) {
    llvm::SmallVector<mlir::Value, 3> values;
    for (const Val& operand : spread) values.push_back(part(operand, index));
    parts.push_back(function(builder.ir().b, part_type(builder, result, lanes), values));
  }
  return make_val(builder, result, lanes, parts);
}

}  // namespace sinter::codegen
