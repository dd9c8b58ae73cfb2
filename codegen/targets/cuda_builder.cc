#include "codegen/targets/cuda_builder.h"

#include <algorithm>
#include <array>

#include "codegen/targets/cuda_matrices.h"
#include "codegen/targets/llvm_backend.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"

namespace sinter::codegen {
namespace {

namespace arith = mlir::arith;
namespace LLVM = mlir::LLVM;
namespace NVVM = mlir::NVVM;

constexpr unsigned kGlobalSpace = 1;
constexpr unsigned kSharedSpace = 3;
constexpr unsigned kClusterSpace = 7;
// A CUtensorMap.
constexpr unsigned kMapBytes = 128;
constexpr unsigned kMapAlignment = 64;

class NvvmBuilder final : public CudaBuilder {
 public:
  NvvmBuilder(const Target& target, const Signature& signature)
      : CudaBuilder(target),
        b_(ir().b),
        binary_{.name = signature.name,
                .workgroup_size = static_cast<std::uint32_t>(signature.workgroup_size),
                .tensor_maps = signature.tensor_maps} {
    mlir::MLIRContext* context = b_.getContext();
    prepare_for_llvm(ir());
    context->loadDialect<NVVM::NVVMDialect>();
    mlir::registerNVVMDialectTranslation(*context);

    shared_ =
        LLVM::GlobalOp::create(b_, LLVM::LLVMArrayType::get(b_.getI8Type(), 0), /*isConstant=*/false,
                               LLVM::Linkage::External, "shared", mlir::Attribute(), kSharedAlignment, kSharedSpace);
    const llvm::SmallVector<mlir::Type> parameters(1 + signature.tensor_maps, pointer(0));
    function_ = LLVM::LLVMFuncOp::create(b_, signature.name,
                                         LLVM::LLVMFunctionType::get(LLVM::LLVMVoidType::get(context), parameters));
    pass_by_value(0, signature.argument_bytes, 8);
    for (unsigned map = 1; map <= signature.tensor_maps; ++map) {
      pass_by_value(map, kMapBytes, kMapAlignment);
      function_.setArgAttr(map, NVVM::NVVMDialect::getGridConstantAttrName(), b_.getUnitAttr());
    }
    function_->setAttr(NVVM::NVVMDialect::getKernelFuncAttrName(), b_.getUnitAttr());
    function_->setAttr(NVVM::NVVMDialect::getMaxntidAttrName(), b_.getDenseI32ArrayAttr({signature.workgroup_size}));
    b_.setInsertionPointToStart(function_.addEntryBlock(b_));
  }

  Val thread() override { return scalar(Type::kU32, NVVM::ThreadIdXOp::create(b_, b_.getI32Type())); }
  Val subgroup() override { return thread() / target().subgroup_size; }
  MatrixUnit& use_matrices(DType dtype) override { return *(matrices_ = make_cuda_matrices(*this, dtype)); }
  void barrier() override { NVVM::Barrier0Op::create(b_); }
  void reserve_shared(int bytes) override { binary_.shared_bytes = bytes; }
  [[nodiscard]] bool has_fma() const override { return true; }

  Val approximate(Approximation function, const Val& a) override {
    constexpr std::array kNames = {"llvm.nvvm.ex2.approx.ftz", "llvm.nvvm.rcp.approx.ftz.f",
                                   "llvm.nvvm.rsqrt.approx.ftz.f"};
    return map_parts(a.type(), {a}, [&](auto&, mlir::Type type, mlir::ValueRange parts) {
      return intrinsic(kNames[static_cast<std::size_t>(function)], type, parts);
    });
  }

  // One instruction converts two lanes into a word. A store packs them again, and LLVM sees through that.
  Val narrow_natively(const Val& value, DType dtype) override {
    Vals halves;
    for (int i = 0; i < value.lanes(); i += 2) {
      const bool paired = i + 1 < value.lanes();
      const mlir::Value pair = intrinsic(dtype == f16 ? "llvm.nvvm.ff2f16x2.rn" : "llvm.nvvm.ff2bf16x2.rn",
                                         pair_type(dtype), {part(value, paired ? i + 1 : i), part(value, i)});
      const Val word = scalar(Type::kU32, LLVM::BitcastOp::create(b_, b_.getI32Type(), pair));
      halves.push_back(word & 0xffff);
      if (paired) halves.push_back(word >> 16);
    }
    return join(halves);
  }

  Val widen_natively(const Val& bits, DType /*dtype*/) override {
    return map_parts(Type::kF32, {bits}, [](auto& b, mlir::Type type, mlir::ValueRange parts) -> mlir::Value {
      const mlir::Value low = arith::TruncIOp::create(b, b.getI16Type(), parts[0]);
      return LLVM::FPExtOp::create(b, type, LLVM::BitcastOp::create(b, b.getF16Type(), low));
    });
  }

  void copy_async(const Val& shared_offset, const Val& address, int bytes, const Val& wanted) override {
    using enum NVVM::LoadCacheModifierKind;  // Only the widest copy can go past the first-level cache.
    NVVM::CpAsyncOp::create(b_, locate(Space::kShared, shared_offset), locate(Space::kGlobal, address), bytes,
                            bytes == kWidestCopy ? CG : CA, part(select(wanted, constant(Type::kU32, bytes), 0)));
  }
  void commit_copies() override { NVVM::CpAsyncCommitGroupOp::create(b_); }
  void wait_for_copies(int pending) override { NVVM::CpAsyncWaitGroupOp::create(b_, pending); }

  Val load_matrices(const Val& shared_offset, bool transposed) override {
    const mlir::Value matrices =
        NVVM::LdMatrixOp::create(b_, struct_of(b_.getI32Type(), 4), locate(Space::kShared, shared_offset), 4,
                                 transposed ? NVVM::MMALayout::col : NVVM::MMALayout::row,
                                 NVVM::LdStMatrixShapeAttr::get(b_.getContext(), 8, 8), NVVM::LdStMatrixEltType::B16);
    return members(Type::kU32, matrices);
  }

  Val multiply_fragments(DType dtype, const Val& a, const Val& b, const Val& c) override {
    const auto registers = [&](const Val& fragment) {
      llvm::SmallVector<mlir::Value> values;
      for (int i = 0; i < fragment.lanes(); ++i) {
        values.push_back(part(fragment, i));
        if (dtype == f16 && !is_float(fragment.type())) {
          values.back() = LLVM::BitcastOp::create(b_, pair_type(f16), values.back());
        }
      }
      return values;
    };
    const NVVM::MMATypes type = dtype == f16 ? NVVM::MMATypes::f16 : NVVM::MMATypes::bf16;
    const mlir::Value product = NVVM::MmaOp::create(
        b_, struct_of(b_.getF32Type(), 4), registers(a), registers(b), registers(c), {16, 8, 16}, std::nullopt,
        std::nullopt, std::array{type, type}, std::array{NVVM::MMALayout::row, NVVM::MMALayout::col});
    return members(Type::kF32, product);
  }

  // LLVM turns what the entry block allocates into registers.
  Variable declare_variable(Type type, int lanes) override {
    const mlir::OpBuilder::InsertionGuard guard(b_);
    b_.setInsertionPointToStart(&function_.getBody().front());
    const mlir::Value count = LLVM::ConstantOp::create(b_, b_.getI32Type(), lanes);
    const mlir::Value memory = LLVM::AllocaOp::create(b_, pointer(0), part_type(*this, type, 1), count);
    return {memory.getAsOpaquePointer(), type, lanes};
  }

  Val value_of(const Variable& variable) override {
    llvm::SmallVector<mlir::Value> values;
    for (int i = 0; i < variable.lanes; ++i) {
      values.push_back(LLVM::LoadOp::create(b_, part_type(*this, variable.type, 1), locate(variable, i)));
    }
    return make_val(*this, variable.type, variable.lanes, values);
  }

  void assign(const Variable& variable, const Val& value) override {
    for (int i = 0; i < variable.lanes; ++i) LLVM::StoreOp::create(b_, part(value, i), locate(variable, i));
  }

  void limit_registers(int workgroups) override {
    function_->setAttr(NVVM::NVVMDialect::getMinctasmAttrName(), b_.getI32IntegerAttr(workgroups));
  }

  void follow_previous_kernel() override {
    need("sm_90");
    binary_.starts_early = true;
    NVVM::GriddepcontrolOp::create(b_, NVVM::GridDepActionKind::wait);
    NVVM::GriddepcontrolOp::create(b_, NVVM::GridDepActionKind::launch_dependents);
  }

  void join_cluster(int size) override {
    need("sm_90");
    function_->setAttr(NVVM::NVVMDialect::getClusterDimAttrName(), b_.getDenseI32ArrayAttr({size}));
    NVVM::ClusterArriveRelaxedOp::create(b_, mlir::UnitAttr());
  }

  void await_cluster() override { NVVM::ClusterWaitOp::create(b_, mlir::UnitAttr()); }

  // In one piece: given the low word of an f64 to store by itself, ptxas 13.0 converts the number to an integer.
  void store_in_cluster(const Val& rank, const Val& offset, const Val& value) override {
    const mlir::Value place =
        NVVM::MapaOp::create(b_, pointer(kClusterSpace), locate(Space::kShared, offset), part(rank));
    write_at(place, shared_words(value), shared_size(value.type()));
  }

  void cluster_barrier() override {
    NVVM::ClusterArriveOp::create(b_, mlir::UnitAttr());
    await_cluster();
  }

  void need(const std::string& architecture) override { architecture_ = std::max(architecture_, architecture); }

  Val shared_start() override {
    return scalar(Type::kU32, LLVM::PtrToIntOp::create(b_, b_.getI32Type(), LLVM::AddressOfOp::create(b_, shared_)));
  }

  Val tensor_map(int number) override {
    return scalar(Type::kU64, LLVM::PtrToIntOp::create(b_, b_.getI64Type(), function_.getArgument(1 + number)));
  }

  Val ptx(const std::string& text, const Vals& operands, Type result, int lanes) override {
    return assembly(text, operands, result, lanes, {});
  }

  Val ptx_in_place(const std::string& text, const Val& before, const Vals& operands) override {
    return assembly(text, operands, before.type(), before.lanes(), before);
  }

  KernelBinary finish() override {
    LLVM::ReturnOp::create(b_, mlir::ValueRange());
    Target written_for = target();
    written_for.architecture = architecture_;
    binary_.code = compile_with_llvm(ir(), written_for);
    return binary_;
  }

 private:
  Val read_argument(const Val& offset, Type type) override {
    const mlir::Value address = offset_by(function_.getArgument(0), offset);
    return scalar(type, LLVM::LoadOp::create(b_, part_type(*this, type, 1), address, bit_width(type) / 8));
  }

  Val launched_workgroup() override { return scalar(Type::kU32, NVVM::BlockIdXOp::create(b_, b_.getI32Type())); }

  Val read(Space space, const Val& address, int bytes) override {
    const mlir::Value loaded = LLVM::LoadOp::create(b_, access_type(bytes), locate(space, address), bytes);
    if (bytes < 4) return scalar(Type::kU32, arith::ExtUIOp::create(b_, b_.getI32Type(), loaded));
    if (bytes == 4) return scalar(Type::kU32, loaded);
    llvm::SmallVector<mlir::Value> words;
    for (int i = 0; i < bytes / 4; ++i) words.push_back(LLVM::ExtractElementOp::create(b_, loaded, integer(i)));
    return make_val(*this, Type::kU32, bytes / 4, words);
  }

  void write(Space space, const Val& address, const Val& words, int bytes) override {
    write_at(locate(space, address), words, bytes);
  }

  void write_at(mlir::Value place, const Val& words, int bytes) {
    mlir::Value stored = part(words);
    if (bytes < 4) stored = arith::TruncIOp::create(b_, access_type(bytes), stored);
    if (bytes > 4) {
      stored = LLVM::PoisonOp::create(b_, access_type(bytes));
      for (int i = 0; i < bytes / 4; ++i)
        stored = LLVM::InsertElementOp::create(b_, stored, part(words, i), integer(i));
    }
    LLVM::StoreOp::create(b_, stored, place, bytes);
  }

  Val shuffle_word(const Val& word, int mask) override {
    constexpr int kWholeWarp = -1;
    constexpr int kLastLane = 31;
    return scalar(Type::kU32, NVVM::ShflOp::create(b_, b_.getI32Type(), integer(kWholeWarp), part(word), integer(mask),
                                                   integer(kLastLane), NVVM::ShflKind::bfly, mlir::UnitAttr()));
  }

  Val scalar(Type type, mlir::Value value) { return make_val(*this, type, 1, value); }
  mlir::Value integer(int value) { return part(constant(Type::kI32, value)); }
  mlir::Type pointer(unsigned space) { return LLVM::LLVMPointerType::get(b_.getContext(), space); }
  mlir::Type pair_type(DType dtype) { return vector_of(dtype == f16 ? b_.getF16Type() : b_.getBF16Type(), 2); }
  mlir::Type struct_of(mlir::Type type, int count) {
    return LLVM::LLVMStructType::getLiteral(b_.getContext(), llvm::SmallVector<mlir::Type>(count, type));
  }
  mlir::Type access_type(int bytes) {
    return bytes < 4 ? b_.getIntegerType(8 * bytes) : vector_of(b_.getI32Type(), bytes / 4);
  }

  Val members(Type type, mlir::Value structure) {
    llvm::SmallVector<mlir::Value> values;
    const auto count = static_cast<int>(mlir::cast<LLVM::LLVMStructType>(structure.getType()).getBody().size());
    for (std::int64_t i = 0; i < count; ++i) values.push_back(LLVM::ExtractValueOp::create(b_, structure, i));
    return make_val(*this, type, count, values);
  }

  Val assembly(const std::string& text, const Vals& operands, Type result, int lanes, const Val& before) {
    const auto register_class = [](Type type) {
      if (bit_width(type) == 64) return is_float(type) ? "d," : "l,";
      return is_float(type) ? "f," : "r,";
    };
    std::string constraints;
    llvm::SmallVector<mlir::Value> values;
    for (int i = 0; i < lanes; ++i) constraints.append("=").append(register_class(result));
    for (const Val& operand : operands) {
      for (int i = 0; i < operand.lanes(); ++i) {
        constraints += register_class(operand.type());
        values.push_back(part(operand, i));
      }
    }
    for (int i = 0; i < before.lanes(); ++i) {
      constraints.append(std::to_string(i)).append(",");
      values.push_back(part(before, i));
    }
    mlir::Type type;
    if (lanes > 0) type = lanes == 1 ? part_type(*this, result, 1) : struct_of(part_type(*this, result, 1), lanes);
    auto call = LLVM::InlineAsmOp::create(b_, type, values, text, constraints + "~{memory}", /*has_side_effects=*/true,
                                          /*is_align_stack=*/false, LLVM::TailCallKind::None, nullptr, nullptr);
    if (lanes == 0) return {};
    return lanes == 1 ? scalar(result, call.getRes()) : members(result, call.getRes());
  }

  // A parameter is a copy in memory.
  void pass_by_value(unsigned parameter, unsigned bytes, unsigned alignment) {
    const mlir::Type block = LLVM::LLVMArrayType::get(b_.getI64Type(), bytes / 8);
    function_.setArgAttr(parameter, LLVM::LLVMDialect::getByValAttrName(), mlir::TypeAttr::get(block));
    function_.setArgAttr(parameter, LLVM::LLVMDialect::getAlignAttrName(), b_.getI64IntegerAttr(alignment));
  }

  mlir::Value intrinsic(const char* name, mlir::Type result, mlir::ValueRange operands) {
    return LLVM::CallIntrinsicOp::create(b_, result, b_.getStringAttr(name), operands).getResult(0);
  }

  mlir::Value offset_by(mlir::Value base, const Val& bytes) {
    return LLVM::GEPOp::create(b_, base.getType(), b_.getI8Type(), base, mlir::ValueRange(part(bytes)));
  }

  mlir::Value locate(Space space, const Val& address) {
    if (space == Space::kShared) return offset_by(LLVM::AddressOfOp::create(b_, shared_), address);
    return LLVM::IntToPtrOp::create(b_, pointer(kGlobalSpace), part(address));
  }

  mlir::Value locate(const Variable& variable, int lane) {
    return offset_by(mlir::Value::getFromOpaquePointer(variable.opaque),
                     constant(Type::kU32, lane * shared_size(variable.type)));
  }

  mlir::ImplicitLocOpBuilder& b_;
  std::unique_ptr<MatrixUnit> matrices_;
  // The least that the kernel needs. The driver compiles PTX for sm_80 or sm_90 for any later device.
  std::string architecture_ = "sm_80";
  KernelBinary binary_;
  LLVM::GlobalOp shared_;
  LLVM::LLVMFuncOp function_;
};

}  // namespace

std::unique_ptr<CudaBuilder> make_cuda_builder(const Target& target, const Signature& signature) {
  return std::make_unique<NvvmBuilder>(target, signature);
}

}  // namespace sinter::codegen
