// A scheduled kernel in a few words, for explanations.
#pragma once

#include <string>

#include "fusers/kernels/draft.h"

namespace sinter {

/// As "row kernel, 8 lanes, rows in registers".
std::string summarize(const KernelDraft& draft);

}  // namespace sinter
