#include "codegen/targets/cpu_builder.h"

#include "codegen/targets/llvm_backend.h"

namespace sinter::codegen {
namespace {

namespace arith = mlir::arith;
namespace LLVM = mlir::LLVM;

class LlvmCpuBuilder final : public CpuBuilder {
 public:
  LlvmCpuBuilder(const Target& target, const std::string& name)
      : CpuBuilder(target), b_(ir().b), binary_{.name = name} {
    prepare_for_llvm(ir());
    pointer_ = LLVM::LLVMPointerType::get(b_.getContext());
    const auto type = LLVM::LLVMFunctionType::get(LLVM::LLVMVoidType::get(b_.getContext()),
                                                  {pointer_, b_.getI32Type(), b_.getI64Type()});
    function_ = LLVM::LLVMFuncOp::create(b_, name, type);
    b_.setInsertionPointToStart(function_.addEntryBlock(b_));
  }

  Val argument(std::uint32_t offset, Type type) override {
    const mlir::Value address = LLVM::GEPOp::create(b_, pointer_, b_.getI8Type(), function_.getArgument(0),
                                                    llvm::ArrayRef<LLVM::GEPArg>{static_cast<std::int32_t>(offset)});
    return make_val(*this, type, 1, LLVM::LoadOp::create(b_, part_type(*this, type, 1), address, 1).getRes());
  }

  Val workgroup() override { return make_val(*this, Type::kU32, 1, function_.getArgument(1)); }

  Val reserve_scratch(int bytes) override {
    constexpr int kAlignment = 64;
    const Val start = make_val(*this, Type::kU64, 1, function_.getArgument(2)) + binary_.shared_bytes;
    binary_.shared_bytes += (bytes + kAlignment - 1) / kAlignment * kAlignment;
    return start;
  }

  void prefetch(const Elements& element) override {
    LLVM::Prefetch::create(b_, address_of(element), /*rw=*/0, /*hint=*/2, /*cache=*/1);
  }

  [[nodiscard]] int register_count() const override {
    return target().architecture.starts_with("x86") && target().vector_bytes < 64 ? 16 : 32;
  }

  Val load(const Elements& elements, int lanes, const Val& mask) override {
    const mlir::Type stored = stored_type(elements, lanes);
    const mlir::Value address = address_of(elements);
    const auto alignment = static_cast<std::uint32_t>(elements.item_bytes);
    mlir::Value bits;
    if (elements.index.lanes() > 1) {
      bits = LLVM::masked_gather::create(b_, stored, address, lanes_of(mask, lanes), zeros(stored), alignment);
    } else if (mask.defined() && lanes > 1) {
      bits = LLVM::MaskedLoadOp::create(b_, stored, address, lanes_of(mask, lanes), zeros(stored), alignment);
    } else {
      bits = LLVM::LoadOp::create(b_, stored, address, alignment);
    }
    const Type type = elements.item_bytes == 8 ? Type::kU64 : Type::kU32;
    if (elements.item_bytes < 4) bits = arith::ExtUIOp::create(b_, part_type(*this, type, lanes), bits);
    return make_val(*this, type, lanes, bits);
  }

  void store(const Elements& elements, const Val& bits, const Val& mask) override {
    const int lanes = bits.lanes();
    const mlir::Value address = address_of(elements);
    const auto alignment = static_cast<std::uint32_t>(elements.item_bytes);
    mlir::Value stored = part(bits);
    if (elements.item_bytes < 4) stored = arith::TruncIOp::create(b_, stored_type(elements, lanes), stored);
    if (elements.index.lanes() > 1) {
      LLVM::masked_scatter::create(b_, stored, address, lanes_of(mask, lanes), alignment);
    } else if (!mask.defined()) {
      LLVM::StoreOp::create(b_, stored, address, alignment);
    } else if (lanes > 1) {
      LLVM::MaskedStoreOp::create(b_, stored, address, lanes_of(mask, lanes), alignment);
    } else {
      when(mask, [&] { LLVM::StoreOp::create(b_, stored, address, alignment); });
    }
  }

  Val narrow_natively(const Val& value, DType dtype) override {
    if (dtype != f16 || !has_fma()) return {};
    return map_parts(Type::kU32, {value}, [&](auto& b, mlir::Type type, mlir::ValueRange parts) -> mlir::Value {
      // Without the fence LLVM may move the rounding onto an f64 operand, which takes a library call.
      const mlir::Value fenced =
          LLVM::CallIntrinsicOp::create(b, parts[0].getType(), b.getStringAttr("llvm.arithmetic.fence"), parts)
              .getResult(0);
      const mlir::Value half = arith::TruncFOp::create(b, vector_of(b.getF16Type(), value.lanes()), fenced);
      return arith::ExtUIOp::create(b, type,
                                    arith::BitcastOp::create(b, vector_of(b.getI16Type(), value.lanes()), half));
    });
  }

  Val widen_natively(const Val& bits, DType dtype) override {
    if (dtype != f16 || !has_fma()) return {};
    return map_parts(Type::kF32, {bits}, [&](auto& b, mlir::Type type, mlir::ValueRange parts) -> mlir::Value {
      const mlir::Value low = arith::TruncIOp::create(b, vector_of(b.getI16Type(), bits.lanes()), parts[0]);
      return LLVM::FPExtOp::create(b, type, LLVM::BitcastOp::create(b, vector_of(b.getF16Type(), bits.lanes()), low));
    });
  }

  // The sums of pairs saturate at 16 bits, which two products with bytes below 128 never reach.
  Val dot_bytes_natively(const Val& small, const Val& signed_bytes) override {
    constexpr int kLanes = 8;
    const int lanes = small.lanes();
    if (!target().architecture.starts_with("x86") || !has_fma() || (lanes != kLanes && lanes != 2 * kLanes)) return {};
    const mlir::Type pairs = vector_of(b_.getI16Type(), 2 * kLanes);
    const mlir::Value ones = arith::ConstantOp::create(
        b_, mlir::DenseElementsAttr::get(mlir::cast<mlir::ShapedType>(pairs), std::int16_t{1}));
    const auto call = [&](const char* name, mlir::Type type, mlir::Value a, mlir::Value b) {
      return LLVM::CallIntrinsicOp::create(b_, type, b_.getStringAttr(name), mlir::ValueRange{a, b}).getResult(0);
    };
    const auto dots = [&](int first) {
      const auto bytes = [&](const Val& words) -> mlir::Value {
        return LLVM::BitcastOp::create(b_, vector_of(b_.getI8Type(), 4 * kLanes), part(slice(words, first, kLanes)));
      };
      const mlir::Value sums = call("llvm.x86.avx2.pmadd.ub.sw", pairs, bytes(small), bytes(signed_bytes));
      return call("llvm.x86.avx2.pmadd.wd", vector_of(b_.getI32Type(), kLanes), sums, ones);
    };
    mlir::Value all = dots(0);
    if (lanes > kLanes) {
      all = LLVM::ShuffleVectorOp::create(b_, all, dots(kLanes), llvm::to_vector(llvm::seq<std::int32_t>(0, lanes)));
    }
    return make_val(*this, Type::kI32, lanes, all);
  }

  // The instruction sets with FMA are also those that convert f16.
  [[nodiscard]] bool has_fma() const override { return target().architecture != "x86-64-v2"; }

  KernelBinary finish() override {
    LLVM::ReturnOp::create(b_, mlir::ValueRange());
    link_in_place(compile_with_llvm(ir(), target()), binary_);
    return binary_;
  }

 private:
  mlir::Type stored_type(const Elements& elements, int lanes) {
    return vector_of(b_.getIntegerType(8 * elements.item_bytes), lanes);
  }

  mlir::Value zeros(mlir::Type type) { return LLVM::ZeroOp::create(b_, type); }

  mlir::Value lanes_of(const Val& mask, int lanes) {
    return part(broadcast(mask.defined() ? mask : constant(Type::kBool, 1), lanes));
  }

  // A 32-bit index is below 2^31, so it may be taken as signed, which is what gather instructions do.
  mlir::Value address_of(const Elements& elements) {
    const mlir::Value base = LLVM::IntToPtrOp::create(b_, pointer_, part(elements.base));
    return LLVM::GEPOp::create(b_, vector_of(pointer_, elements.index.lanes()), stored_type(elements, 1), base,
                               mlir::ValueRange(part(elements.index)));
  }

  mlir::ImplicitLocOpBuilder& b_;
  KernelBinary binary_;
  mlir::Type pointer_;
  LLVM::LLVMFuncOp function_;
};

}  // namespace

std::unique_ptr<CpuBuilder> make_cpu_builder(const Target& target, const std::string& name) {
  return std::make_unique<LlvmCpuBuilder>(target, name);
}

}  // namespace sinter::codegen
