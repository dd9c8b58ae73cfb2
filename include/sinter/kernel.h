// The kernel registry: implementations of named ops, by backend and dtypes.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "sinter/call.h"
#include "sinter/device.h"
#include "sinter/export.h"
#include "sinter/kernel_binary.h"
#include "sinter/operation.h"

namespace sinter {

/// Raised whenever a kernel that was built against the older header would no longer work.
inline constexpr std::uint32_t kKernelInterfaceVersion = 1;

/// The reserved provider name under which the registered kernels bid, after all the providers.
inline constexpr std::string_view kKernelProvider = "kernels";

/// Where one run of a call has its data. Addresses are multiples of 16 on a GPU, and no output overlaps anything.
struct KernelBuffers {
  /// The starts of the buffers, to which `InputLayout::offset` is still to be added.
  std::vector<Address> inputs;
  /// In the order of `Kernel::outputs`.
  std::vector<Address> outputs;
  /// `Kernel::scratch_bytes` bytes, at a multiple of 256.
  Address scratch;
  /// For the primitives `take` and `scatter`, as `RunContext::check`; and for `scalar`, as `RunContext::scalar`.
  Address check;
  std::uint64_t scalar = 0;
};

/// A function that runs when the stream gets to it, on a device whose memory is the host's. It may run on several
/// threads at once, and must not use tensors. What it throws reaches the event and the results of the run.
struct HostCode {
  std::function<void(const KernelCall& call, const KernelBuffers& buffers)> run;
};

/// What `RunContext::launch` takes.
struct KernelLaunch {
  std::uint32_t groups = 1;
  Bytes arguments = {};
};

/// The bytes of a struct of arguments, padded to a multiple of 8.
template <typename Block>
  requires std::is_trivially_copyable_v<Block>
Bytes argument_block(const Block& block) {
  const ByteView view = std::as_bytes(std::span(&block, 1));
  Bytes bytes(view.begin(), view.end());
  bytes.resize((bytes.size() + 7) / 8 * 8);
  return bytes;
}

/// PTX or SPIR-V, and how to launch it.
struct DeviceCode {
  KernelBinary binary = {};
  std::function<KernelLaunch(const KernelCall& call, const KernelBuffers& buffers)> launch = {};
};

/// A function that puts work on the device's own kind of stream, as `RunContext::call_with_stream` describes.
struct LibraryCode {
  std::function<void(const KernelCall& call, const KernelBuffers& buffers, void* stream)> enqueue;
};

/// One implementation of an op. Its functions may be called from several threads at once.
struct Kernel {
  /// Leave it as it is: registering checks it.
  std::uint32_t interface_version = kKernelInterfaceVersion;
  /// A primitive of `ops.def`, a composition such as "softmax", or a `custom_op`.
  std::string op = {};
  /// Tells apart the kernels of one op, backend and dtypes. `explain` shows it, and plans are saved under it.
  std::string name = {};
  /// "cpu", "cuda", "vulkan", or the name of a registered backend.
  std::string backend = {};
  /// Those of the inputs. For a fill, which has none, that of the result.
  std::vector<DType> dtypes = {};
  /// For an op with several outputs, their names, in the order in which this kernel wants them.
  std::vector<std::string> outputs = {};
  std::variant<HostCode, DeviceCode, LibraryCode> code = {};

  /// Why it cannot do this call, or nothing if it can. Without the function it does every call.
  std::function<std::optional<std::string>(const KernelCall& call, const DeviceProperties& device)> refuse = {};
  /// Its cost, as in `Offer`: a multiple of the speed that the cost model expects, or else a time of its own.
  double efficiency = 1;
  std::function<double(const KernelCall& call, const DeviceProperties& device)> seconds = {};
  std::function<std::int64_t(const KernelCall& call)> scratch_bytes = {};
  /// Whether it is also asked about inputs that are strided views, which then need not be copied first.
  bool reads_views = false;
  /// For a kernel that needs what a machine may lack, such as a library: whether that is there. It is asked only about
  /// a call that is not refused, and when a plan is restored. A saved program is planned without such kernels.
  std::function<bool()> available = {};
  /// Raise this whenever `refuse` or `seconds` changes: plans made under another revision are not used. A change of
  /// code needs none.
  std::uint32_t revision = 1;
};

/// Adds a kernel after those already there; of two equal costs, the earlier wins. Throws `kVersionMismatch`,
/// `kInvalidArgument` for one that is incomplete, `kDuplicateKernel` if one of that name has the same op, backend and
/// dtypes, and `kServiceRunning` after the first tensor op.
SINTER_API void register_kernel(const Kernel& kernel);
/// Removes every kernel of this name, such as "cublaslt". An unknown name is no error. Throws `kServiceRunning` after
/// the first tensor op.
SINTER_API void remove_kernels(std::string_view name);

/// All of them, in order.
SINTER_API std::vector<std::shared_ptr<const Kernel>> registered_kernels();
/// Those of an op, in order; on one backend, and for one list of dtypes, if these are given.
SINTER_API std::vector<std::shared_ptr<const Kernel>> find_kernels(
    std::string_view op, std::optional<std::string_view> backend = std::nullopt,
    const std::optional<std::vector<DType>>& dtypes = std::nullopt);

}  // namespace sinter
