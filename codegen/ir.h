// The module that a `Builder` fills, and the bridge between `Val` and `mlir::Value`.
#pragma once

#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>

#include "codegen/builder.h"
#include "codegen/mlir.h"

namespace sinter::codegen {

/// A context for one compilation. Making one costs more than a small kernel does, so they are pooled.
class ContextLease {
 public:
  ContextLease();
  ContextLease(const ContextLease&) = delete;
  ContextLease& operator=(const ContextLease&) = delete;
  ~ContextLease();

  [[nodiscard]] mlir::MLIRContext* get() const { return context_.get(); }

 private:
  std::unique_ptr<mlir::MLIRContext> context_;
};

struct Ir {
  Ir();

  /// Throws `kInternal`, with what MLIR has reported, unless the step succeeded.
  void require(mlir::LogicalResult result, std::string_view step) const;

  ContextLease context;
  std::string diagnostics;
  mlir::ScopedDiagnosticHandler handler;
  mlir::ImplicitLocOpBuilder b;
  mlir::OwningOpRef<mlir::ModuleOp> module;
};

/// The MLIR type of one part of a value.
mlir::Type part_type(Builder& builder, Type type, int lanes);
/// `element`, or a vector of it.
mlir::Type vector_of(mlir::Type element, int lanes);

inline mlir::Value part(const Val& a, std::size_t index = 0) {
  return mlir::Value::getFromOpaquePointer(a.parts()[index]);
}
Val make_val(Builder& builder, Type type, int lanes, mlir::ValueRange parts);

/// Makes one part of a result from the same part of each operand.
using PartFunction = llvm::function_ref<mlir::Value(mlir::ImplicitLocOpBuilder&, mlir::Type, mlir::ValueRange)>;
/// Applies `function` to the operands, broadcast to a common number of lanes.
Val map_parts(Type result, std::initializer_list<Val> operands, PartFunction function);

/// Applies the MLIR op that is built from its result type and operands.
template <typename MlirOp>
Val map_op(Type result, std::initializer_list<Val> operands) {
  return map_parts(result, operands, [](mlir::ImplicitLocOpBuilder& b, mlir::Type type, mlir::ValueRange values) {
    return MlirOp::create(b, mlir::TypeRange(type), values)->getResult(0);
  });
}

}  // namespace sinter::codegen
