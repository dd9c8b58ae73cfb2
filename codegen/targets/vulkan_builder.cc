// Vulkan: the module, the entry point and memory are built in the SPIR-V dialect, and the arithmetic and control flow
// inside them are converted by MLIR's patterns.
#include "codegen/targets/vulkan_builder.h"

#include <optional>

#include "codegen/ir.h"
#include "mlir/Conversion/ArithToSPIRV/ArithToSPIRV.h"
#include "mlir/Conversion/MathToSPIRV/MathToSPIRV.h"
#include "mlir/Conversion/SCFToSPIRV/SCFToSPIRV.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVDialect.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVOps.h"
#include "mlir/Dialect/SPIRV/IR/TargetAndABI.h"
#include "mlir/Dialect/SPIRV/Transforms/SPIRVConversion.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Target/SPIRV/Serialization.h"
#include "mlir/Transforms/CSE.h"

namespace sinter::codegen {
namespace {

namespace arith = mlir::arith;
namespace spirv = mlir::spirv;

// `matrices` is the dtype of the operands of the kernel's cooperative matrices, if it has any.
spirv::TargetEnvAttr environment(const Target& target, std::optional<DType> matrices, mlir::MLIRContext* context) {
  using enum spirv::Capability;
  llvm::SmallVector<spirv::Capability> capabilities = {
      Shader, Int8, Int16, Int64, StorageBuffer8BitAccess, StorageBuffer16BitAccess, PhysicalStorageBufferAddresses};
  if (target.has_f64) capabilities.push_back(Float64);
  if (target.subgroup_size > 1) capabilities.append({GroupNonUniform, GroupNonUniformShuffle});
  if (target.preserves_special_values) capabilities.push_back(SignedZeroInfNanPreserve);
  if (target.preserves_subnormals) capabilities.push_back(DenormPreserve);
  llvm::SmallVector<spirv::Extension> extensions;
  if (matrices) {
    capabilities.append({VulkanMemoryModel, CooperativeMatrixKHR});
    extensions.push_back(spirv::Extension::SPV_KHR_cooperative_matrix);
  }
  if (matrices == f16) capabilities.push_back(Float16);
  if (matrices == bf16) {
    capabilities.append({BFloat16TypeKHR, BFloat16CooperativeMatrixKHR});
    extensions.push_back(spirv::Extension::SPV_KHR_bfloat16);
  }
  const auto triple = spirv::VerCapExtAttr::get(spirv::Version::V_1_5, capabilities, extensions, context);
  return spirv::TargetEnvAttr::get(triple, spirv::getDefaultResourceLimits(context));
}

// The unit of shared memory in a kernel that has matrices.
constexpr int kChunkBytes = 16;

class SpirvBuilder final : public GpuBuilder, private MatrixUnit {
 public:
  SpirvBuilder(const Target& target, const Signature& signature)
      : GpuBuilder(target), b_(ir().b), signature_(signature) {
    b_.getContext()->loadDialect<spirv::SPIRVDialect>();
    environment_ = environment(target, std::nullopt, b_.getContext());
    shader_ = spirv::ModuleOp::create(b_, spirv::AddressingModel::PhysicalStorageBuffer64, spirv::MemoryModel::GLSL450,
                                      environment_.getTripleAttr());
    b_.setInsertionPointToStart(shader_.getBody());
    function_ = spirv::FuncOp::create(b_, signature.name, b_.getFunctionType({}, {}));
    b_.setInsertionPointToStart(function_.addEntryBlock());
    declare_arguments();
    find_position();
  }

  Val thread() override { return thread_; }
  [[nodiscard]] bool has_fma() const override { return false; }

  Val approximate(Approximation function, const Val& a) override {
    if (function == Approximation::kReciprocal) return 1 / a;
    return function == Approximation::kExp2 ? map_op<spirv::GLExp2Op>(a.type(), {a})
                                            : map_op<spirv::GLInverseSqrtOp>(a.type(), {a});
  }

  void barrier() override {
    using enum spirv::MemorySemantics;
    const spirv::MemorySemantics ordering = AcquireRelease | WorkgroupMemory;
    spirv::ControlBarrierOp::create(b_, spirv::Scope::Workgroup, spirv::Scope::Workgroup,
                                    has_matrices() ? ordering | MakeAvailable | MakeVisible : ordering);
  }

  void reserve_shared(int bytes) override {
    const int unit = has_matrices() ? kChunkBytes : 4;
    shared_ = declare(spirv::ArrayType::get(access_type(unit), bytes / unit), spirv::StorageClass::Workgroup, "shared");
  }

  Val subgroup() override { return subgroup_; }

  MatrixUnit& use_matrices(DType dtype) override {
    const MatrixShape& shape = shape_ = matrix_shape(target(), dtype).value();
    environment_ = environment(target(), dtype, b_.getContext());
    shader_.setVceTripleAttr(environment_.getTripleAttr());
    shader_.setMemoryModel(spirv::MemoryModel::Vulkan);
    using enum spirv::CooperativeMatrixUseKHR;
    const mlir::Type element = dtype == f16 ? b_.getF16Type() : b_.getBF16Type();
    const spirv::Scope scope = spirv::Scope::Subgroup;
    left_type_ = spirv::CooperativeMatrixType::get(element, shape.rows, shape.depth, scope, MatrixA);
    right_type_ = spirv::CooperativeMatrixType::get(element, shape.depth, shape.columns, scope, MatrixB);
    sum_type_ = spirv::CooperativeMatrixType::get(b_.getF32Type(), shape.rows, shape.columns, scope, MatrixAcc);
    return *this;
  }

  [[nodiscard]] MatrixShape shape() const override { return shape_; }
  OperandMatrix load_left(const MatrixPlace& place) override { return load_matrix(left_type_, place); }
  OperandMatrix load_right(const MatrixPlace& place) override { return load_matrix(right_type_, place); }

  SumMatrix declare_sum() override {
    const spirv::StorageClass storage = spirv::StorageClass::Function;
    const mlir::Value variable =
        spirv::VariableOp::create(b_, spirv::PointerType::get(sum_type_, storage), storage, mlir::Value());
    return {variable.getAsOpaquePointer()};
  }

  void clear(SumMatrix sum) override {
    spirv::StoreOp::create(b_, value_of(sum),
                           spirv::CompositeConstructOp::create(b_, sum_type_, part(constant(Type::kF32, 0))));
  }

  // With a stride of 0, which a load may have, every column is the factors.
  void scale_rows(SumMatrix sum, const Val& factors) override {
    const mlir::Value repeated = value_of(load_matrix(sum_type_, {factors, 0, true}));
    const mlir::Value before = spirv::LoadOp::create(b_, value_of(sum));
    spirv::StoreOp::create(b_, value_of(sum), spirv::FMulOp::create(b_, before, repeated));
  }

  void add_product(SumMatrix sum, OperandMatrix left, OperandMatrix right) override {
    const mlir::Value before = spirv::LoadOp::create(b_, value_of(sum));
    spirv::StoreOp::create(b_, value_of(sum),
                           spirv::KHRCooperativeMatrixMulAddOp::create(b_, value_of(left), value_of(right), before));
  }

  void store_sum(const MatrixPlace& place, SumMatrix sum) override {
    const mlir::Value matrix = spirv::LoadOp::create(b_, value_of(sum));
    spirv::KHRCooperativeMatrixStoreOp::create(b_, chunk_pointer(place.offset), matrix, layout_of(place),
                                               stride_of(place), shared_access(), mlir::IntegerAttr());
  }

  void skip_groups_from(const Val& count) override {
    auto branch = mlir::scf::IfOp::create(b_, part(workgroup_ < convert(count, Type::kU32)), /*withElseRegion=*/false);
    b_.setInsertionPointToStart(branch.thenBlock());
  }

  KernelBinary finish() override {
    b_.setInsertionPointToEnd(&function_.front());
    spirv::ReturnOp::create(b_);
    ir().require(mlir::verify(function_), "verification");
    convert_body();
    declare_entry_point();

    llvm::SmallVector<std::uint32_t, 0> words;
    ir().require(spirv::serialize(shader_, words), "SPIR-V serialization");
    const ByteView bytes = std::as_bytes(std::span(words.data(), words.size()));
    return {.name = signature_.name,
            .code = {bytes.begin(), bytes.end()},
            .workgroup_size = static_cast<std::uint32_t>(signature_.workgroup_size)};
  }

 private:
  Val read_argument(const Val& offset, Type type) override {
    if (!argument_block_.defined()) return push_constant(offset, type);
    const Val address = argument_block_ + convert(offset, Type::kU64);
    return bitcast(load({address, constant(Type::kU32, 0), bit_width(type) / 8}, 1, {}), type);
  }

  Val launched_workgroup() override { return workgroup_; }

  spirv::GlobalVariableOp declare(mlir::Type type, spirv::StorageClass storage, llvm::StringRef name) {
    const mlir::OpBuilder::InsertionGuard guard(b_);
    b_.setInsertionPoint(function_);
    return spirv::GlobalVariableOp::create(b_, spirv::PointerType::get(type, storage), name, mlir::FlatSymbolRefAttr());
  }

  void declare_arguments() {
    const bool is_inline = std::cmp_less_equal(signature_.argument_bytes, target().inline_argument_bytes);
    const mlir::Type words = spirv::ArrayType::get(b_.getI32Type(), is_inline ? signature_.argument_bytes / 4 : 2, 4);
    const spirv::StructType::StructDecorationInfo block(spirv::Decoration::Block, b_.getUnitAttr());
    push_constants_ =
        declare(spirv::StructType::get({words}, {0}, {}, {block}), spirv::StorageClass::PushConstant, "arguments");
    if (!is_inline) argument_block_ = push_constant(constant(Type::kU32, 0), Type::kU64);
  }

  Val push_constant(const Val& offset, Type type) {
    if (type == Type::kU64) {
      return convert(push_constant(offset, Type::kU32), type) |
             (convert(push_constant(offset + 4, Type::kU32), type) << 32);
    }
    const mlir::Value member = spirv::ConstantOp::create(b_, b_.getI32Type(), b_.getI32IntegerAttr(0));
    const mlir::Value pointer =
        spirv::AccessChainOp::create(b_, spirv::AddressOfOp::create(b_, push_constants_), {member, part(offset >> 2)});
    return split_words(spirv::LoadOp::create(b_, pointer), 1);
  }

  Val builtin(spirv::BuiltIn which, int lanes) {
    const llvm::StringRef name = spirv::stringifyBuiltIn(which);
    spirv::GlobalVariableOp variable = declare(vector_of(b_.getI32Type(), lanes), spirv::StorageClass::Input, name);
    variable.setBuiltIn(name);
    return split_words(spirv::LoadOp::create(b_, spirv::AddressOfOp::create(b_, variable)), lanes);
  }

  void find_position() {
    const Val id = builtin(spirv::BuiltIn::WorkgroupId, 3);
    const Val count = builtin(spirv::BuiltIn::NumWorkgroups, 3);
    workgroup_ = lane(id, 0) + (lane(count, 0) * (lane(id, 1) + (lane(count, 1) * lane(id, 2))));
    // Vulkan does not say which local invocation indices share a subgroup.
    const int size = target().subgroup_size;
    subgroup_ = builtin(size == 1 ? spirv::BuiltIn::LocalInvocationIndex : spirv::BuiltIn::SubgroupId, 1);
    thread_ = size == 1 ? subgroup_ : (subgroup_ * size) + builtin(spirv::BuiltIn::SubgroupLocalInvocationId, 1);
  }

  Val split_words(mlir::Value value, int lanes) {
    if (lanes == 1) return make_val(*this, Type::kU32, 1, value);
    llvm::SmallVector<mlir::Value> words;
    for (std::int32_t i = 0; i < lanes; ++i) words.push_back(spirv::CompositeExtractOp::create(b_, value, i));
    return make_val(*this, Type::kU32, lanes, words);
  }

  mlir::Type access_type(int bytes) {
    return bytes < 4 ? b_.getIntegerType(8 * bytes) : vector_of(b_.getI32Type(), bytes / 4);
  }

  mlir::Value global_pointer(const Val& address, int bytes) {
    const auto type = spirv::PointerType::get(access_type(bytes), spirv::StorageClass::PhysicalStorageBuffer);
    return spirv::ConvertUToPtrOp::create(b_, type, part(address));
  }

  [[nodiscard]] bool has_matrices() const { return static_cast<bool>(sum_type_); }

  mlir::Value chunk_pointer(const Val& offset) {
    return spirv::AccessChainOp::create(b_, spirv::AddressOfOp::create(b_, shared_), part(offset / kChunkBytes));
  }

  mlir::Value shared_pointer(const Val& offset, int word) {
    const Val index = (offset >> 2) + word;
    if (has_matrices()) return spirv::AccessChainOp::create(b_, chunk_pointer(offset), part(index % 4));
    return spirv::AccessChainOp::create(b_, spirv::AddressOfOp::create(b_, shared_), part(index));
  }

  // In Vulkan's memory model, which cooperative matrices need, a barrier orders only the accesses that are so marked.
  spirv::MemoryAccessAttr shared_access() {
    if (!has_matrices()) return {};
    return spirv::MemoryAccessAttr::get(b_.getContext(), spirv::MemoryAccess::NonPrivatePointer);
  }

  static mlir::Value value_of(auto matrix) { return mlir::Value::getFromOpaquePointer(matrix.opaque); }

  static spirv::CooperativeMatrixLayoutKHR layout_of(const MatrixPlace& place) {
    using enum spirv::CooperativeMatrixLayoutKHR;
    return place.columns_are_lines ? ColumnMajor : RowMajor;
  }

  // A stride counts the elements of the array, and not those of the matrix.
  mlir::Value stride_of(const MatrixPlace& place) { return part(constant(Type::kU32, place.line_bytes / kChunkBytes)); }

  OperandMatrix load_matrix(mlir::Type type, const MatrixPlace& place) {
    const mlir::Value matrix =
        spirv::KHRCooperativeMatrixLoadOp::create(b_, type, chunk_pointer(place.offset), layout_of(place),
                                                  stride_of(place), shared_access(), mlir::IntegerAttr());
    return {matrix.getAsOpaquePointer()};
  }

  spirv::MemoryAccessAttr aligned() {
    return spirv::MemoryAccessAttr::get(b_.getContext(), spirv::MemoryAccess::Aligned);
  }

  // Shared memory is an array of words, or of chunks beside matrices. Only CUDA's schedules access less than a word.
  Val read(Space space, const Val& address, int bytes) override {
    if (space == Space::kShared && has_matrices() && bytes == kChunkBytes) {
      return split_words(spirv::LoadOp::create(b_, chunk_pointer(address), shared_access()), 4);
    }
    if (space == Space::kShared) {
      Vals words;
      for (int i = 0; i < bytes / 4; ++i)
        words.push_back(split_words(spirv::LoadOp::create(b_, shared_pointer(address, i), shared_access()), 1));
      return join(words);
    }
    mlir::Value loaded =
        spirv::LoadOp::create(b_, global_pointer(address, bytes), aligned(), b_.getI32IntegerAttr(bytes));
    if (bytes < 4) loaded = arith::ExtUIOp::create(b_, b_.getI32Type(), loaded);
    return split_words(loaded, (bytes + 3) / 4);
  }

  void write(Space space, const Val& address, const Val& words, int bytes) override {
    llvm::SmallVector<mlir::Value> parts;
    for (int i = 0; i < words.lanes(); ++i) parts.push_back(part(words, i));
    const auto write_shared = [&](mlir::Value pointer, mlir::Value value) {
      spirv::StoreOp::create(b_, pointer, value, shared_access(), mlir::IntegerAttr());
    };
    if (space == Space::kShared && has_matrices() && bytes == kChunkBytes) {
      write_shared(chunk_pointer(address), spirv::CompositeConstructOp::create(b_, access_type(bytes), parts));
      return;
    }
    if (space == Space::kShared) {
      for (int i = 0; i < words.lanes(); ++i) write_shared(shared_pointer(address, i), parts[i]);
      return;
    }
    mlir::Value stored = parts[0];
    if (bytes < 4) stored = arith::TruncIOp::create(b_, access_type(bytes), stored);
    if (bytes > 4) stored = spirv::CompositeConstructOp::create(b_, access_type(bytes), parts);
    spirv::StoreOp::create(b_, global_pointer(address, bytes), stored, aligned(), b_.getI32IntegerAttr(bytes));
  }

  Val shuffle_word(const Val& word, int mask) override {
    return split_words(
        spirv::GroupNonUniformShuffleXorOp::create(b_, spirv::Scope::Subgroup, part(word), part(word.constant(mask))),
        1);
  }

  void convert_body() {
    mlir::IRRewriter rewriter(b_.getContext());
    mlir::DominanceInfo dominance;
    mlir::eliminateCommonSubExpressions(rewriter, dominance, function_);

    const mlir::SPIRVTypeConverter types(environment_);
    mlir::ScfToSPIRVContext loops;
    mlir::RewritePatternSet patterns(b_.getContext());
    arith::populateArithToSPIRVPatterns(types, patterns);
    mlir::populateMathToSPIRVPatterns(types, patterns);
    mlir::populateSCFToSPIRVPatterns(types, loops, patterns);
    const auto legal = mlir::SPIRVConversionTarget::get(environment_);
    // MLIR asks for SPIR-V 1.6, but their extension needs only 1.3.
    legal->addLegalOp<spirv::KHRCooperativeMatrixLoadOp, spirv::KHRCooperativeMatrixMulAddOp,
                      spirv::KHRCooperativeMatrixStoreOp>();
    ir().require(mlir::applyFullConversion(function_, *legal, std::move(patterns)), "conversion to SPIR-V");

    // Without this a driver may contract and reassociate, and differently in each kernel that computes a value.
    function_.walk([&](mlir::Operation* op) {
      if (llvm::isa<spirv::FAddOp, spirv::FSubOp, spirv::FMulOp, spirv::FDivOp, spirv::FNegateOp, spirv::GLFmaOp>(op)) {
        op->setAttr("no_contraction", b_.getUnitAttr());
      }
    });
  }

  void declare_entry_point() {
    llvm::SmallVector<mlir::Attribute> interface;
    for (auto variable : shader_.getOps<spirv::GlobalVariableOp>())
      interface.push_back(mlir::SymbolRefAttr::get(variable));
    b_.setInsertionPointToEnd(shader_.getBody());
    spirv::EntryPointOp::create(b_, spirv::ExecutionModel::GLCompute, function_, interface);
    const auto mode = [&](spirv::ExecutionMode which, llvm::ArrayRef<std::int32_t> values) {
      spirv::ExecutionModeOp::create(b_, function_, which, values);
    };
    mode(spirv::ExecutionMode::LocalSize, {signature_.workgroup_size, 1, 1});
    for (std::int32_t width = 32; width <= (target().has_f64 ? 64 : 32); width *= 2) {
      if (target().preserves_special_values) mode(spirv::ExecutionMode::SignedZeroInfNanPreserve, width);
      if (target().preserves_subnormals) mode(spirv::ExecutionMode::DenormPreserve, width);
    }
  }

  mlir::ImplicitLocOpBuilder& b_;
  Signature signature_;
  spirv::TargetEnvAttr environment_;
  spirv::ModuleOp shader_;
  spirv::FuncOp function_;
  spirv::GlobalVariableOp push_constants_;
  spirv::GlobalVariableOp shared_;
  Val argument_block_;  // Defined when the push constants hold only its address.
  Val workgroup_;
  Val subgroup_;
  Val thread_;
  // Null unless the kernel has cooperative matrices.
  MatrixShape shape_;
  mlir::Type left_type_;
  mlir::Type right_type_;
  mlir::Type sum_type_;
};

}  // namespace

std::unique_ptr<GpuBuilder> make_vulkan_builder(const Target& target, const Signature& signature) {
  return std::make_unique<SpirvBuilder>(target, signature);
}

}  // namespace sinter::codegen
