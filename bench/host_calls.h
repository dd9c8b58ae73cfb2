// The host's own work in a process that is running. Each function prints a section of sinter-host-bench.
#pragma once

namespace bench {

/// Recording an op.
void recording();
/// Evaluating a small graph whose plan is cached.
void launching();
/// Calling a compiled function.
void replaying();
/// Recording and launching a whole network.
void resnet();
/// Planning a known graph for another batch size.
void new_batch_sizes();
/// How planning grows with the size of a graph.
void scaling();

}  // namespace bench
