// What client.cc can make go wrong with its own cache folder.
#pragma once

#include <string_view>

/// From now on, until the process ends:
///
/// - `read-only`: file permissions hold, even for root.
/// - `small-files`: no file may pass 64 bytes, on pain of SIGXFSZ.
/// - `full`: there is no space for more than that in a file.
/// - `killed`: the process is killed at that point.
void inject_fault(std::string_view fault);
