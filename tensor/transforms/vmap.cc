#include "sinter/vmap.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_format.h"
#include "tensor/batch_member.h"
#include "tensor/ops/recorder.h"
#include "tensor/transforms/batching.h"
#include "tensor/transforms/tree_checks.h"

namespace sinter::detail {
namespace {

// The place of the members' axis among `rank`, counted from the start.
int checked_axis(const Caller& caller, Axis given, int rank, const std::string& what) {
  const std::int64_t axis = given.value();
  if (axis >= -rank && axis < rank) return static_cast<int>(axis < 0 ? axis + rank : axis);
  refuse(caller, ErrorCode::kInvalidArgument,
         absl::StrFormat("axis %d is out of range for %s, which has %d with that of the members", axis, what, rank));
}

/// The arguments, with the members along the first axis of those that have any.
struct Members {
  void add(const Caller& caller, Tensor tensor, std::optional<Axis> axis, std::size_t argument) {
    types.emplace_back(tensor);
    is_batched.push_back(axis.has_value() && tensor.defined());
    if (axis.has_value() && tensor.defined()) {
      const int rank = tensor.ndim();
      const int place = checked_axis(caller, *axis, rank, absl::StrFormat("a tensor of argument %d", argument));
      const std::int64_t own = tensor.shape()[place];
      if (count >= 0 && own != count) {
        refuse(caller, ErrorCode::kShapeMismatch,
               absl::StrFormat("a tensor of argument %d has %d members, and an earlier one %d", argument, own, count));
      }
      count = own;
      device = tensor.device();
      types.back().shape.erase(types.back().shape.begin() + place);
      tensor = Recorder(device, origin_of(caller)).permute(std::move(tensor), outward(rank, place));
    }
    tensors.push_back(std::move(tensor));
  }

  Tensors tensors;
  /// Those of one member.
  std::vector<Spec> types;
  std::vector<bool> is_batched;
  std::int64_t count = -1;
  Device device;
};

Members find_members(const Caller& caller, Tensors arguments, const std::vector<std::size_t>& counts,
                     const std::vector<std::optional<Axis>>& axes) {
  if (!axes.empty() && axes.size() != counts.size()) {
    refuse(caller, ErrorCode::kInvalidArgument,
           absl::StrFormat("in_axes has %d entries, and there are %d arguments", axes.size(), counts.size()));
  }
  Members members;
  auto next = arguments.begin();
  for (std::size_t argument = 0; argument < counts.size(); ++argument) {
    for (std::size_t i = 0; i < counts[argument]; ++i) {
      members.add(caller, std::move(*next++), axes.empty() ? 0 : axes[argument], argument);
    }
  }
  if (members.count < 0) refuse(caller, ErrorCode::kInvalidArgument, "no tensor among the arguments is batched");
  return members;
}

}  // namespace

TensorList map_members(const Caller& caller, const FlatFunction& function, TensorList arguments,
                       const std::vector<std::size_t>& counts, const VmapOptions& options) {
  Members members = find_members(caller, std::move(arguments), counts, options.in_axes);
  const Origin origin = origin_of(caller);
  const Recorder r(members.device, origin);
  // A last argument numbers the members.
  members.tensors.push_back(r.iota({members.count}));
  members.types.emplace_back(members.tensors.back()).shape = {};
  members.is_batched.push_back(true);
  const auto for_one = [&](Tensors given) {
    Tensor index = std::move(given.back());
    given.pop_back();
    const Tensor* outer = BatchMember::index();
    if (outer != nullptr && outer->device() != members.device) {
      refuse(caller, ErrorCode::kDeviceMismatch, "the members are not on the device of the batch around them");
    }
    if (outer != nullptr) index = r.apply(Op::kAdd, r.apply(Op::kMultiply, *outer, argument(members.count)), index);
    const BatchMember member(std::move(index));
    return function(std::move(given));
  };
  const Tape tape = trace(members.types, for_one, origin);
  if (std::ranges::any_of(tape.outputs, [&](ValueId id) { return tape.values[id].type.shape.size() >= kMaxRank; })) {
    refuse(caller, ErrorCode::kInvalidArgument, absl::StrFormat("a result would have over %d axes", kMaxRank));
  }
  Tensors results = replay_batched(tape, members.tensors, members.is_batched, members.count);
  for (Tensor& result : results) {
    if (!result.defined()) continue;
    const AxisList order = inward(result.ndim(), checked_axis(caller, options.out_axis, result.ndim(), "a result"));
    const Recorder own(result.device(), origin);
    result = own.permute(std::move(result), order);
  }
  return results;
}

}  // namespace sinter::detail
