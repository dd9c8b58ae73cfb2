// What each workload of vision.h should compute, worked out on the host for a sample of its images or channels.
#pragma once

#include "bench/check.h"
#include "examples/classify/resnet.h"

namespace bench::reference {

/// The network whose parameters are the inputs of `resnet50`, after the images.
const classify::ResNet& resnet50_structure();

void conv_block(Check& check);
void resnet50(Check& check);
void max_pool(Check& check);
void avg_pool(Check& check);
void upsample_nearest(Check& check);
void upsample_bilinear(Check& check);
void depthwise_conv(Check& check);
void embedding(Check& check);

}  // namespace bench::reference
