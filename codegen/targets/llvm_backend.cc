#include "codegen/targets/llvm_backend.h"

#include <memory>
#include <mutex>

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/TargetParser/Host.h"
#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/NVVMToLLVM/NVVMToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "sinter/error.h"

namespace sinter::codegen {
namespace {

void initialize_targets() {
  static std::once_flag once;
  std::call_once(once, [] {
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
  });
}

std::unique_ptr<llvm::TargetMachine> make_machine(const Target& target) {
  initialize_targets();
  const bool cuda = target.kind == DeviceKind::kCuda;
  const llvm::Triple triple(cuda ? "nvptx64-nvidia-cuda" : llvm::sys::getProcessTriple());
  std::string error;
  const llvm::Target* backend = llvm::TargetRegistry::lookupTarget(triple, error);
  if (backend == nullptr) throw Error(ErrorCode::kUnsupported, error);
  llvm::TargetOptions options;
  options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
  const char* ptx_version = target.architecture == "sm_80" ? "+ptx70" : "+ptx80";
  return std::unique_ptr<llvm::TargetMachine>(
      backend->createTargetMachine(triple, target.architecture, cuda ? ptx_version : "", options, llvm::Reloc::PIC_,
                                   llvm::CodeModel::Small, llvm::CodeGenOptLevel::Default));
}

void convert_to_llvm_dialect(Ir& ir) {
  mlir::MLIRContext* context = ir.context.get();
  const mlir::LLVMTypeConverter types(context);
  mlir::RewritePatternSet patterns(context);
  mlir::populateSCFToControlFlowConversionPatterns(patterns);
  mlir::cf::populateControlFlowToLLVMConversionPatterns(types, patterns);
  mlir::arith::populateArithToLLVMConversionPatterns(types, patterns);
  mlir::populateMathToLLVMConversionPatterns(types, patterns);
  mlir::populateNVVMToLLVMConversionPatterns(patterns);  // For the ops that have no intrinsic.
  mlir::LLVMConversionTarget legal(*context);
  legal.addIllegalDialect<mlir::arith::ArithDialect, mlir::cf::ControlFlowDialect, mlir::math::MathDialect,
                          mlir::scf::SCFDialect>();
  ir.require(mlir::applyPartialConversion(*ir.module, legal, std::move(patterns)), "conversion to the LLVM dialect");
}

void optimize(llvm::Module& module, llvm::TargetMachine& machine) {
  llvm::PipelineTuningOptions tuning;  // The schedules have made these choices already.
  tuning.LoopUnrolling = tuning.LoopInterleaving = tuning.LoopVectorization = tuning.SLPVectorization = false;
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager components;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder passes(&machine, tuning);
  passes.registerModuleAnalyses(modules);
  passes.registerCGSCCAnalyses(components);
  passes.registerFunctionAnalyses(functions);
  passes.registerLoopAnalyses(loops);
  passes.crossRegisterProxies(loops, functions, components, modules);
  passes.buildPerModuleDefaultPipeline(llvm::OptimizationLevel::O2).run(module, modules);
}

// LLVM 22 moves a select between a widened float and 0 into the narrow type, and may then pick the other zero.
void keep_compared_floats_wide(llvm::Function& function) {
  for (llvm::Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(function))) {
    const auto is_used_by = [&](auto is_kind) { return llvm::any_of(instruction.users(), is_kind); };
    if (!llvm::isa<llvm::FPExtInst>(instruction) || !is_used_by(llvm::IsaPred<llvm::FCmpInst>) ||
        !is_used_by(llvm::IsaPred<llvm::SelectInst>)) {
      continue;
    }
    llvm::IRBuilder<> b(instruction.getNextNode());
    llvm::Value* fenced = b.CreateArithmeticFence(&instruction, instruction.getType());
    instruction.replaceUsesWithIf(fenced, [&](const llvm::Use& use) { return use.getUser() != fenced; });
  }
}

// Whether the instruction may be the last of those that become one AVX-512 vpternlog.
bool ends_bit_select(const llvm::Instruction& instruction) {
  if (!instruction.getType()->isVectorTy() || instruction.getType()->getScalarSizeInBits() < 32) return false;
  if (const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction)) {
    return call->getIntrinsicID() == llvm::Intrinsic::copysign;
  }
  const auto merges = [](const llvm::Value* value) {
    const auto* op = llvm::dyn_cast<llvm::BinaryOperator>(value);
    return op != nullptr && (op->getOpcode() == llvm::Instruction::Or || op->getOpcode() == llvm::Instruction::Xor);
  };
  return merges(&instruction) && !llvm::all_of(instruction.users(), merges);
}

// When LLVM 22 folds both a select and a load into a vpternlog, it exchanges two operands and keeps the truth table.
void keep_bit_selects_unmasked(llvm::Function& function) {
  for (llvm::Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(function))) {
    if (!ends_bit_select(instruction)) continue;
    const llvm::SmallVector<llvm::Use*> uses(llvm::make_pointer_range(instruction.uses()));
    llvm::IRBuilder<> b(instruction.getNextNode());
    llvm::Type* type = instruction.getType();
    llvm::Type* floats = type->getWithNewType(type->getScalarSizeInBits() == 64 ? b.getDoubleTy() : b.getFloatTy());
    llvm::Value* fenced = b.CreateBitCast(b.CreateArithmeticFence(b.CreateBitCast(&instruction, floats), floats), type);
    for (llvm::Use* use : uses) use->set(fenced);
  }
}

}  // namespace

void prepare_for_llvm(Ir& ir) {
  mlir::MLIRContext& context = *ir.context.get();
  context.loadDialect<mlir::LLVM::LLVMDialect, mlir::cf::ControlFlowDialect>();
  mlir::registerBuiltinDialectTranslation(context);
  mlir::registerLLVMDialectTranslation(context);
}

Bytes compile_with_llvm(Ir& ir, const Target& target) {
  ir.require(mlir::verify(*ir.module), "verification");
  convert_to_llvm_dialect(ir);

  const std::unique_ptr<llvm::TargetMachine> machine = make_machine(target);
  llvm::LLVMContext context;
  const std::unique_ptr<llvm::Module> module = mlir::translateModuleToLLVMIR(*ir.module, context);
  ir.require(mlir::success(module != nullptr), "translation to LLVM IR");
  module->setTargetTriple(machine->getTargetTriple());
  module->setDataLayout(machine->createDataLayout());
  for (llvm::Function& function : *module) {
    if (function.isDeclaration()) continue;
    function.setDoesNotThrow();
    function.addFnAttr("no-builtins");  // There is no memset to call.
    function.addFnAttr("prefer-vector-width", std::to_string(8 * target.vector_bytes));
    keep_compared_floats_wide(function);
  }
  optimize(*module, *machine);
  if (target.architecture == "x86-64-v4") llvm::for_each(*module, keep_bit_selects_unmasked);

  llvm::SmallString<0> output;
  llvm::raw_svector_ostream stream(output);
  llvm::legacy::PassManager passes;
  const auto form =
      target.kind == DeviceKind::kCuda ? llvm::CodeGenFileType::AssemblyFile : llvm::CodeGenFileType::ObjectFile;
  ir.require(mlir::failure(machine->addPassesToEmitFile(passes, stream, nullptr, form)), "setting up code generation");
  passes.run(*module);
  const ByteView bytes = std::as_bytes(std::span(output.data(), output.size()));
  return {bytes.begin(), bytes.end()};
}

}  // namespace sinter::codegen
