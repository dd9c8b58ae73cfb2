// How soon a small graph gives its first result in a new process, with an empty cache and with a warm one.
#pragma once

namespace bench {

/// Prints the times. It must precede any use of a device, and the cache folder must be empty.
void starting();

}  // namespace bench
