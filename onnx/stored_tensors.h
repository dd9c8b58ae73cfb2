// The data of a model's tensors: in its file, or beside it.
#pragma once

#include <filesystem>

#include "onnx/proto.h"
#include "onnx/value.h"

namespace sinter::onnx {

/// The tensor on `device`, and known too if it is small. Its data type must be one of Sinter's. External data is read
/// only from the folder of `model` or below it. If `model` is a link, the folder that it leads to counts too. Throws
/// `kBadFile` or `kIo`.
Value load_tensor(const TensorProto& tensor, const std::filesystem::path& model, Device device);

}  // namespace sinter::onnx
