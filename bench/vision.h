// The workloads on images, and the embedding lookup.
#pragma once

#include <vector>

#include "bench/workloads.h"

namespace bench {

/// They come last among `workloads(scale)`. Once a batch is down to one image, `scale` shrinks the image.
std::vector<Workload> vision_workloads(double scale);

}  // namespace bench
