// cuBLASLt's matrices are column-major, so it is asked for the transposed product: C' = B' A'.
#include "fusers/cublaslt/kernels.h"

#include <algorithm>
#include <limits>
#include <map>
#include <memory>
#include <mutex>
#include <utility>

#include "absl/strings/str_cat.h"
#include "fusers/cublaslt/library.h"
#include "ir/archive.h"
#include "ir/view.h"
#include "runtime/cuda/driver.h"
#include "runtime/lru_cache.h"

namespace sinter {
namespace {

using cublaslt::DataType;
using cublaslt::library;

// What NVIDIA recommends for Hopper.
constexpr std::int64_t kWorkspaceBytes = std::int64_t{32} << 20;
// With less, its fast kernels cannot read an operand.
constexpr std::uint32_t kAlignment = 16;
// A smaller product gains a few microseconds, and its plan would lose more by not being replayed as a graph.
constexpr double least_operations(DType dtype) { return is_half(dtype) ? 0x1p34 : 0x1p31; }
// A thinner product is bound by memory, where the generated kernels are as fast.
constexpr std::int64_t kLeastExtent = 128;
// Its speed over that of the generated kernels, on large products on Hopper. In f64 only it uses tensor cores.
constexpr double efficiency(DType dtype) {
  if (is_half(dtype)) return 1.03;
  return dtype == f64 ? 5.5 : 1.3;
}
constexpr std::int64_t kCachedProblems = 256;

/// An operand as a stack of row-major matrices, or of transposes of such.
struct Matrices {
  bool transposed = false;
  /// Of a stored matrix: its rows, their length, and the step from one to the next.
  std::int64_t lines = 0;
  std::int64_t length = 0;
  std::int64_t leading = 0;
  std::int64_t count = 1;
  std::int64_t step = 0;
};

std::optional<Matrices> as_matrices(const InputLayout& input) {
  const auto& [dtype, shape, strides, offset] = input;
  const std::size_t rows = shape.size() - 2;
  const View batch = coalesce({{shape.begin(), shape.end() - 2}, {strides.begin(), strides.end() - 2}});
  const bool transposed = strides.back() != 1;
  const std::size_t outer = transposed ? rows + 1 : rows;
  const std::size_t inner = transposed ? rows : rows + 1;
  if (batch.shape.size() > 1 || strides[inner] != 1 || strides[outer] < shape[inner]) return std::nullopt;
  const Matrices stack{transposed,
                       shape[outer],
                       shape[inner],
                       strides[outer],
                       element_count(batch.shape),
                       batch.strides.empty() ? 0 : batch.strides[0]};
  if (stack.step < 0 || std::max({stack.lines, stack.leading, stack.count}) > std::numeric_limits<int>::max()) {
    return std::nullopt;
  }
  const bool is_aligned = ((offset | stack.leading | stack.length | stack.step) * item_size(dtype)) % kAlignment == 0;
  return is_aligned ? std::optional(stack) : std::nullopt;
}

/// The operands and the result.
std::optional<std::array<Matrices, 3>> matrices_of(const KernelCall& call) {
  const auto& [dtype, shape] = call.outputs.front();
  const auto left = as_matrices(call.inputs[0]);
  const auto right = as_matrices(call.inputs[1]);
  const auto result = as_matrices({dtype, shape, contiguous_strides(shape)});
  if (!left || !right || !result) return std::nullopt;
  return std::array{*left, *right, *result};
}

std::optional<std::string> refuse(const KernelCall& call, const DeviceProperties& /*device*/) {
  const auto& [dtype, shape] = call.outputs.front();
  const std::int64_t depth = call.inputs[0].shape.back();
  if (2 * static_cast<double>(element_count(shape)) * static_cast<double>(depth) < least_operations(dtype) ||
      std::min({shape.back(), shape[shape.size() - 2], depth}) < kLeastExtent) {
    return "the product is too small or too thin to gain by it";
  }
  if (!matrices_of(call)) return "a matrix is not made of contiguous lines on multiples of 16 bytes";
  return std::nullopt;
}

void check(cublaslt::Status status, const char* action) {
  if (status == 0) return;
  throw Error(ErrorCode::kDeviceFailure,
              absl::StrCat("cuBLASLt failed to ", action, ": ", library()->status_name(status)));
}

template <typename Pointer>
using Owned = std::unique_ptr<std::remove_pointer_t<Pointer>, cublaslt::Status (*)(Pointer)>;

template <typename Pointer, typename... Parameters, typename... Arguments>
Owned<Pointer> create(cublaslt::Status (*make)(Pointer*, Parameters...), cublaslt::Status (*destroy)(Pointer),
                      Arguments... arguments) {
  Pointer pointer = nullptr;
  check(make(&pointer, arguments...), "describe a product");
  return {pointer, destroy};
}

template <typename Setter, typename Object, typename Attribute, typename Value>
void set(Setter setter, const Object& object, Attribute attribute, Value value) {
  check(setter(object.get(), attribute, &value, sizeof value), "describe a product");
}

DataType type_of(DType dtype) {
  if (is_half(dtype)) return dtype == f16 ? DataType::kF16 : DataType::kBF16;
  return dtype == f64 ? DataType::kF64 : DataType::kF32;
}

/// One shape of product, with the algorithm that the library suggests for it.
class Problem {
 public:
  Problem(cublaslt::Handle handle, DType dtype, const std::array<Matrices, 3>& matrices)
      : handle_(handle),
        is_f64_(dtype == f64),
        product_(create(library()->create_product, library()->destroy_product,
                        is_f64_ ? cublaslt::ComputeType::kF64 : cublaslt::ComputeType::kF32,
                        is_f64_ ? DataType::kF64 : DataType::kF32)),
        left_(describe(dtype, matrices[0])),
        right_(describe(dtype, matrices[1])),
        result_(describe(dtype, matrices[2])) {
    using cublaslt::ProductAttribute;
    using cublaslt::Transposition;
    const auto transposition = [](const Matrices& m) {
      return m.transposed ? Transposition::kTransposed : Transposition::kNone;
    };
    set(library()->set_product, product_, ProductAttribute::kTransposeA, transposition(matrices[1]));
    set(library()->set_product, product_, ProductAttribute::kTransposeB, transposition(matrices[0]));
    choose_algorithm();
  }

  void enqueue(const void* left, const void* right, void* result, void* workspace, void* stream) const {
    static constexpr std::array<float, 2> kFloats = {1, 0};
    static constexpr std::array<double, 2> kDoubles = {1, 0};
    const auto factor = [&](std::size_t i) { return is_f64_ ? static_cast<const void*>(&kDoubles[i]) : &kFloats[i]; };
    check(
        library()->matmul(handle_, product_.get(), factor(0), right, right_.get(), left, left_.get(), factor(1), result,
                          result_.get(), result, result_.get(), &algorithm_, workspace, kWorkspaceBytes, stream),
        "multiply");
  }

 private:
  static Owned<cublaslt::Layout> describe(DType dtype, const Matrices& matrices) {
    auto layout = create(library()->create_layout, library()->destroy_layout, type_of(dtype), matrices.length,
                         matrices.lines, matrices.leading);
    set(library()->set_layout, layout, cublaslt::LayoutAttribute::kBatchCount,
        static_cast<std::int32_t>(matrices.count));
    set(library()->set_layout, layout, cublaslt::LayoutAttribute::kBatchStride, matrices.step);
    return layout;
  }

  void choose_algorithm() {
    using enum cublaslt::PreferenceAttribute;
    const auto preference = create(library()->create_preference, library()->destroy_preference);
    set(library()->set_preference, preference, kMaxWorkspaceBytes, kWorkspaceBytes);
    set(library()->set_preference, preference, kReductionSchemeMask, cublaslt::kReduceInComputeType);
    for (const auto operand : {kMinAlignmentA, kMinAlignmentB, kMinAlignmentC, kMinAlignmentD}) {
      set(library()->set_preference, preference, operand, kAlignment);
    }
    cublaslt::Suggestion suggestion{};
    int found = 0;
    check(library()->suggest(handle_, product_.get(), right_.get(), left_.get(), result_.get(), result_.get(),
                             preference.get(), 1, &suggestion, &found),
          "choose an algorithm");
    if (found == 0) throw Error(ErrorCode::kUnsupported, "cuBLASLt has no algorithm for the product");
    algorithm_ = suggestion.algorithm;
  }

  cublaslt::Handle handle_;
  bool is_f64_;
  Owned<cublaslt::Product> product_;
  Owned<cublaslt::Layout> left_;
  Owned<cublaslt::Layout> right_;
  Owned<cublaslt::Layout> result_;
  cublaslt::Algorithm algorithm_{};
};

// A handle belongs to the context that is current when it is made. Like devices, they are never destroyed.
cublaslt::Handle current_handle() {
  static constinit std::mutex mutex;
  static auto* const handles = new std::map<cuda::ContextHandle, cublaslt::Handle>;
  cuda::ContextHandle context = nullptr;
  cuda::driver().current_context(&context);
  const std::lock_guard lock(mutex);
  cublaslt::Handle& handle = (*handles)[context];
  if (handle == nullptr) check(library()->create(&handle), "start");
  return handle;
}

void enqueue(const KernelCall& call, const KernelBuffers& buffers, void* stream) {
  static auto* const problems = new LruCache<const Problem>;
  const InputLayout& left = call.inputs[0];
  const InputLayout& right = call.inputs[1];
  cublaslt::Handle handle = current_handle();
  const Bytes key = encode(reinterpret_cast<std::uintptr_t>(handle), left.dtype, left.shape, left.strides, right.shape,
                           right.strides);
  std::shared_ptr<const Problem> problem = problems->find(key);
  if (problem == nullptr) {
    const auto matrices = matrices_of(call);
    if (!matrices) throw Error(ErrorCode::kUnsupported, "cuBLASLt cannot read the matrices");
    problem = problems->insert(key, std::make_shared<Problem>(handle, left.dtype, *matrices), kCachedProblems);
  }
  const auto start = [&](std::size_t i) {
    return buffers.inputs[i].as<const std::byte>() + (call.inputs[i].offset * item_size(left.dtype));
  };
  problem->enqueue(start(0), start(1), buffers.outputs[0].as<void>(), buffers.scratch.as<void>(), stream);
}

}  // namespace

std::vector<Kernel> cublaslt_kernels() {
  std::vector<Kernel> kernels;
  for (const DType dtype : {f16, bf16, f32, f64}) {
    kernels.push_back({.op = "matmul",
                       .name = "cublaslt",
                       .backend = "cuda",
                       .dtypes = {dtype, dtype},
                       .code = LibraryCode{enqueue},
                       .refuse = refuse,
                       .efficiency = efficiency(dtype),
                       .scratch_bytes = [](const KernelCall&) { return kWorkspaceBytes; },
                       .reads_views = true,
                       .available = [] { return library() != nullptr; }});
  }
  return kernels;
}

}  // namespace sinter
