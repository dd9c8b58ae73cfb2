// The one estimate of time by which all offers are compared.
#pragma once

#include <cstdint>
#include <span>

#include "sinter/device.h"
#include "sinter/export.h"
#include "sinter/graph.h"

namespace sinter {

/// What one kernel has to do.
struct Work {
  /// Bytes read from and written to the device's memory.
  double bytes = 0;
  /// Scalar instructions, weighted by the op table's costs.
  double flops = 0;
  /// Operations in f16 and bf16 matrix products.
  double matrix_flops = 0;
  /// The share of the device that the kernel keeps busy, in (0, 1].
  double occupancy = 1;
};

/// Turns work into seconds on one device.
class SINTER_API CostModel {
 public:
  /// `device` must outlive the model.
  explicit CostModel(const DeviceProperties& device) : device_(&device) {}

  [[nodiscard]] const DeviceProperties& device() const { return *device_; }

  /// The work of one kernel that computes `nodes` (ascending) and stores `outputs`. An input counts once, and only for
  /// as much of it as the views and takes among `nodes` can reach.
  [[nodiscard]] static Work work(const Graph& graph, std::span<const NodeId> nodes, std::span<const NodeId> outputs);
  /// The share of the device that `workgroups` equal workgroups keep busy.
  [[nodiscard]] double occupancy(std::int64_t workgroups) const;
  /// The workgroups that a kernel of several passes can give to each of `rows` rows, if they are too few to fill the
  /// device. It is 1 unless the device has clusters and the rows are long.
  [[nodiscard]] int workgroups_per_row(std::int64_t rows, std::int64_t length) const;
  /// One launch, plus the longer of the memory time and the arithmetic time, over occupancy and efficiency.
  [[nodiscard]] double seconds(const Work& work, double efficiency = 1) const;

 private:
  const DeviceProperties* device_;
};

}  // namespace sinter
