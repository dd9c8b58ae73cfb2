// Writing a model's outputs to a folder, whatever the model calls them.
#pragma once

#include <filesystem>
#include <vector>

#include "cli/model.h"

namespace sinter::cli {

/// Writes each tensor to a file of its own directly in `folder`, which is made if need be, and prints which. That is
/// NAME.npy if the port's name is fit for a file.
void write_outputs(const std::filesystem::path& folder, const std::vector<Port>& ports,
                   const std::vector<Tensor>& outputs);

}  // namespace sinter::cli
