// The data of a model's tensors: in its file, or beside it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>

#include "onnx/proto.h"
#include "onnx/value.h"

namespace sinter::onnx {

/// The files beside a model, which `file_beside` finds.
struct ExternalData {
  std::filesystem::path model;
  /// From each so far.
  std::map<std::filesystem::path, std::uint64_t> bytes_read;
};

/// The tensor on `device`, and known too if it is small. Its data type must be one of Sinter's. Throws `kBadFile` or
/// `kIo`.
Value load_tensor(const TensorProto& tensor, ExternalData& external, Device device);

}  // namespace sinter::onnx
