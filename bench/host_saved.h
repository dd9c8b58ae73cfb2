// How soon a saved ResNet-50 gives its first result in a new process.
#pragma once

namespace bench {

/// Prints the times. It must precede any use of a device, and puts its file in the cache folder.
void saved_resnet();

}  // namespace bench
