// Tensors by name, as files, models and saved programs take and give them.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "sinter/tensor.h"

namespace sinter {

/// It can be searched with a `std::string_view`, and it is a tree.
using NamedTensors = std::map<std::string, Tensor, std::less<>>;

}  // namespace sinter
