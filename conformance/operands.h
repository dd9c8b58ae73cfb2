// The shapes, layouts and values on which every declared op is tried.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "conformance/reference/inputs.h"
#include "sinter/capabilities.h"
#include "sinter/graph.h"

namespace sinter::conformance {

/// How an operand lies in its buffer.
enum class Layout : std::uint8_t {
  kDense,
  /// The last two axes are swapped, with gaps between the columns and before the first.
  kTransposed,
  /// Every other element, backwards along each axis. All but the first operand are also broadcast along the first axis.
  kScattered,
};

/// One way of trying the ops.
struct Trial {
  /// What a failure calls it.
  std::string name;
  /// That of each op's first operand.
  Shape shape;
  /// For ops that have an axis. Its extent is at least 2, if there is any axis.
  int axis = 0;
  /// For reductions: a bit for each reduced axis, and whether they stay as 1.
  std::int64_t reduced = 1;
  bool keeps_axes = false;
  Layout layout = Layout::kDense;
  bool has_special_values = false;
};

/// The trials that suit a backend's limits.
std::vector<Trial> trials_for(const Capabilities& declared);

/// Which numbers an operand holds in a trial of special values. In the others they are all random.
enum class Domain : std::uint8_t {
  /// Operands 0 and 1 run through every pair of special values.
  kAnything,
  /// The same, less the huge angles, for which the circular functions promise no accuracy.
  kAngles,
  /// Terms of sums and products: a few are infinite or NaN, and none is so large that the order would matter.
  kTerms,
  /// None is negative, in any trial.
  kPositions,
};

/// Makes the operands of one trial. Ops that ask for the same one share it, so that a backend can fuse them.
class Operands {
 public:
  Operands(Device device, const Trial& trial) : device_(device), trial_(&trial) {}

  [[nodiscard]] Device device() const { return device_; }
  [[nodiscard]] const Trial& trial() const { return *trial_; }

  /// Operand `number` of an op. It has the trial's layout if the device declares views of `dtype`.
  Tensor get(int number, DType dtype, const Shape& shape, Domain domain = Domain::kAnything);
  /// A pending view, whatever the trial's layout.
  [[nodiscard]] Tensor view(int number, DType dtype, const Shape& shape, Domain domain = Domain::kAnything) const;
  /// Stored i64 values.
  [[nodiscard]] Tensor integers(const Values& values, const Shape& shape) const;

 private:
  [[nodiscard]] Tensor stored(int number, DType dtype, const Shape& shape, Domain domain) const;

  Device device_;
  const Trial* trial_;
  std::map<std::tuple<int, DType, std::string, Domain>, Tensor> made_;
};

}  // namespace sinter::conformance
