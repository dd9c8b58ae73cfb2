// Recording a call of a named op, so that a registered kernel can take it.
#pragma once

#include <initializer_list>
#include <span>
#include <string_view>
#include <vector>

#include "ir/named_call.h"
#include "tensor/record.h"

namespace sinter {

/// Whether the name is that of a composition whose calls are offered to registered kernels.
bool is_named_composition(std::string_view name);
/// Whether some backend has a kernel for the op and the dtypes of these inputs.
bool has_kernel(std::string_view op, std::span<const Tensor> inputs);

/// The outputs of the call, none of whose inputs and outputs is empty. `decomposed` is empty if only a kernel can
/// compute them.
std::vector<Tensor> record_call(const NamedCall& call, std::span<const Tensor> inputs, std::vector<Tensor> decomposed,
                                const Origin& origin);

/// One call of a built-in composition. It does nothing unless a kernel has been registered for it.
class NamedComposition {
 public:
  /// It comes after the checks of the arguments, and before any is moved. Null inputs are skipped.
  NamedComposition(std::string_view name, Location location, std::initializer_list<const Tensor*> inputs);

  /// What the composition is to return in place of `decomposed`.
  template <typename MakeAttributes>
  [[nodiscard]] Tensor offer(Tensor decomposed, const MakeAttributes& make_attributes) const {
    if (inputs_.empty()) return decomposed;
    return record(std::move(decomposed), make_attributes());
  }
  [[nodiscard]] Tensor offer(Tensor decomposed) const {
    return offer(std::move(decomposed), [] { return OpAttributes(); });
  }

 private:
  [[nodiscard]] Tensor record(Tensor decomposed, OpAttributes attributes) const;

  Origin origin_;
  /// Empty if no kernel could take the call.
  std::vector<Tensor> inputs_;
};

}  // namespace sinter
