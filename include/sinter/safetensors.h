// Reading and writing safetensors files.
#pragma once

#include <concepts>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sinter/device.h"
#include "sinter/dtype.h"
#include "sinter/export.h"
#include "sinter/named_tensors.h"
#include "sinter/settings.h"
#include "sinter/shape.h"
#include "sinter/tensor.h"

namespace sinter {

/// The free text that a file may carry beside its tensors.
using SafetensorsMetadata = std::map<std::string, std::string, std::less<>>;

/// What a file's header says of one tensor.
struct SafetensorsTensor {
  /// The element type as the file spells it: "BF16".
  std::string type;
  /// Empty for a type that the format has and Sinter lacks, such as U16 or F8_E4M3.
  std::optional<DType> dtype;
  Shape shape;
};

/// An open safetensors file, or the shards of one checkpoint, whose tensors are read only when asked for. Copies share
/// it, and may be used from any thread. Loaded tensors do not depend on it.
class SINTER_API SafetensorsFile {
 public:
  /// Reads and checks every header. `path` is a safetensors file; an index of shards, whose name ends in ".json"; or a
  /// folder that has one of these. Throws `kIo` if a file cannot be read and `kBadFile` if it is not valid.
  explicit SafetensorsFile(const std::filesystem::path& path);

  /// The tensors' names, sorted.
  [[nodiscard]] std::vector<std::string> names() const;
  [[nodiscard]] bool contains(std::string_view name) const;
  /// Throws `kInvalidArgument` if there is no such tensor.
  [[nodiscard]] const SafetensorsTensor& info(std::string_view name) const;
  /// Where shards differ on a key, one of their values is kept.
  [[nodiscard]] const SafetensorsMetadata& metadata() const;

  /// Copies one tensor to `device`. Throws as `info` does, and `kUnsupported` if Sinter lacks its type.
  /// A boolean's byte is true unless it is 0.
  [[nodiscard]] Tensor load(std::string_view name, std::optional<Device> device = {}) const;

 private:
  struct Contents;

  std::shared_ptr<const Contents> contents_;
};

/// Every tensor of `SafetensorsFile(path)`, on `device`.
SINTER_API NamedTensors load_safetensors(const std::filesystem::path& path, std::optional<Device> device = {});

/// Computes the tensors and writes them. An earlier file at `path` is replaced only once the new one is whole, so it
/// survives any failure. Names and metadata must be UTF-8.
SINTER_API void save_safetensors(const std::filesystem::path& path, const NamedTensors& tensors,
                                 const SafetensorsMetadata& metadata = {});
/// The same from other kinds of map, such as a plain `std::map` or a `std::unordered_map`.
template <typename TensorMap = NamedTensors, typename TextMap = SafetensorsMetadata>
  requires std::same_as<typename TensorMap::mapped_type, Tensor>
void save_safetensors(const std::filesystem::path& path, const TensorMap& tensors, const TextMap& metadata = {}) {
  save_safetensors(path, NamedTensors(tensors.begin(), tensors.end()),
                   SafetensorsMetadata(metadata.begin(), metadata.end()));
}

}  // namespace sinter
