// Ops of the user's own.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "sinter/call.h"
#include "sinter/error.h"
#include "sinter/export.h"
#include "sinter/tensor.h"

namespace sinter {

/// What an op means. It needs a decomposition, a registered kernel of its name, or both.
struct OpDefinition {
  /// What its kernels are registered under. It may not be that of a primitive or of a composition that takes kernels.
  std::string name = {};
  /// The names of its outputs, if there are several.
  std::vector<std::string> outputs = {};
  /// The types of the outputs. It refuses a call by throwing, and the error then goes on to name the op, the inputs
  /// and the caller's line.
  std::function<std::vector<TensorType>(std::span<const TensorType> inputs, const OpAttributes& attributes)>
      shape_rule = {};
  /// The op in terms of others. It is called as the op is recorded, and must give the types that the shape rule does.
  std::function<std::vector<Tensor>(std::span<const Tensor> inputs, const OpAttributes& attributes)> decomposition = {};
};

/// What `custom_op` returns. It is as lazy as any other op, and may be called from any thread.
class SINTER_API CustomOp {
 public:
  /// As `custom_op`.
  explicit CustomOp(OpDefinition definition);
  /// Moving copies too, so that none is ever empty.
  CustomOp(const CustomOp&) = default;
  CustomOp& operator=(const CustomOp&) = default;
  ~CustomOp() = default;

  /// Records a call on one or more tensors of one device. Throws `kUnsupported` if there is neither a decomposition nor
  /// a kernel for these dtypes.
  std::vector<Tensor> operator()(std::vector<Tensor> inputs, const OpAttributes& attributes = {},
                                 Location location = Location::current()) const;

  [[nodiscard]] const OpDefinition& definition() const { return *definition_; }

 private:
  std::shared_ptr<const OpDefinition> definition_;
};

/// Defines an op, at any time. Throws `kInvalidArgument` if it has no name, a reserved one, no shape rule, or two
/// outputs of one name.
inline CustomOp custom_op(OpDefinition definition) { return CustomOp(std::move(definition)); }

}  // namespace sinter
