// What a backend says that it can do. Routing believes it, and the conformance suite checks it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <string>
#include <vector>

#include "sinter/device.h"
#include "sinter/dtype.h"
#include "sinter/export.h"
#include "sinter/op.h"
#include "sinter/shape.h"

namespace sinter {

/// Pairs of a primitive and a dtype. An op's dtype is that of the values that it works on, and not that of a condition,
/// of indices or of a comparison's result. A cast or a bitcast needs both of its dtypes, and a fill that of its result.
class SINTER_API OpSet {
 public:
  /// Every op, in each of `dtypes` for which it is defined.
  static OpSet every_op(std::initializer_list<DType> dtypes);
  /// Every op in every dtype for which it is defined.
  static OpSet everything();

  /// Throws `kInvalidArgument` unless `is_declarable(op, dtype)` for each.
  OpSet& add(Op op, std::initializer_list<DType> dtypes);
  OpSet& remove(Op op, DType dtype);
  /// Takes the dtype away from every op.
  OpSet& remove(DType dtype);

  [[nodiscard]] bool contains(Op op, DType dtype) const {
    return is_valid(dtype) && ((masks_[static_cast<std::size_t>(op)] >> static_cast<int>(dtype)) & 1) != 0;
  }

  friend bool operator==(const OpSet&, const OpSet&) = default;

 private:
  std::array<std::uint32_t, std::numeric_limits<std::uint8_t>::max() + 1> masks_{};
};

/// Whether a graph can hold the op in this dtype. False for inputs and calls, which no backend declares, and for
/// a dequantize, which it declares by format.
SINTER_API bool is_declarable(Op op, DType dtype);

/// The name of each `QuantFormat`, for a backend that runs generated kernels.
SINTER_API std::vector<std::string> all_quantized_formats();

/// The default is a device that can only hold tensors.
struct Capabilities {
  /// What runs on the device, in every shape within the limits below. Other ops are routed elsewhere.
  OpSet ops = {};
  /// Whether `Backend::load` takes the code that Sinter generates for `DeviceProperties::target`. If not, each op needs
  /// a registered kernel or a provider.
  bool runs_generated_kernels = false;
  /// Whether the hardware has instructions for bf16, as opposed to converting it with integer ones.
  bool native_bf16 = false;
  /// The names of the `QuantFormat`s that it dequantizes, to each floating dtype in which it has views.
  std::vector<std::string> quantized_formats = {};
  /// The most axes and elements of an op's result, and of each of its operands.
  int max_rank = kMaxRank;
  std::int64_t max_elements = std::numeric_limits<std::int64_t>::max();
};

/// Opens the device if need be. Throws `kDeviceUnavailable`, with the reason, if it is not there.
SINTER_API const Capabilities& capabilities(Device device);

}  // namespace sinter
