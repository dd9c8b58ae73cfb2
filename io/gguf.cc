#include "sinter/gguf.h"

#include "absl/strings/str_cat.h"
#include "io/gguf_header.h"
#include "io/quote.h"
#include "sinter/creation.h"

namespace sinter {
namespace {

// For a message, in the order of the variant.
constexpr const char* kKindsOfValue[] = {"a boolean", "an integer", "an integer", "a float", "a string", "an array"};

}  // namespace

struct GgufFile::Contents {
  explicit Contents(const std::filesystem::path& path) : file(path), header(gguf::read_header(file)) {}

  [[nodiscard]] std::string in_file(std::string_view what, std::string_view name) const {
    return absl::StrCat(std::string(what), " ", quote(name), " in '", file.path().string(), "'");
  }

  [[nodiscard]] const gguf::Entry& entry(std::string_view name) const {
    const auto found = header.entries.find(name);
    if (found == header.entries.end()) throw Error(ErrorCode::kInvalidArgument, in_file("there is no tensor", name));
    return found->second;
  }

  /// What `copy` makes of the tensor's bytes.
  template <typename Copy>
  auto load(std::string_view name, Copy copy) const {
    const gguf::Entry& found = entry(name);
    if (!found.stored.dtype && !found.stored.format) {
      std::string formats;
      for (const QuantFormat format : kAllQuantFormats)
        absl::StrAppend(&formats, " ", std::string(sinter::name(format)));
      throw Error(ErrorCode::kUnsupported,
                  absl::StrCat(in_file("tensor", name), " has the unsupported type ", found.stored.type,
                               "; the quantized types that load are", formats));
    }
    if (file.current_size() < found.offset + found.bytes) {
      throw Error(ErrorCode::kIo, in_file("cannot read tensor", name) + ": the file was truncated after it was opened");
    }
    const std::span<const std::byte> bytes = file.bytes().subspan(found.offset, found.bytes);
    auto result = copy(found.stored, bytes);
    file.release(bytes);
    return result;
  }

  MappedFile file;
  gguf::Header header;
};

GgufFile::GgufFile(const std::filesystem::path& path) : contents_(std::make_shared<Contents>(path)) {}

int GgufFile::version() const { return contents_->header.version; }

const GgufMetadata& GgufFile::metadata() const { return contents_->header.metadata; }

void GgufFile::refuse(std::string_view key) const {
  const auto found = metadata().find(key);
  if (found == metadata().end()) throw Error(ErrorCode::kBadFile, contents_->in_file("there is no key", key));
  throw Error(ErrorCode::kBadFile,
              absl::StrCat(contents_->in_file("key", key), " holds ", kKindsOfValue[found->second.value.index()],
                           " that is not a value of the type asked for"));
}

std::vector<std::string> GgufFile::names() const {
  std::vector<std::string> names;
  names.reserve(contents_->header.entries.size());
  for (const auto& [name, entry] : contents_->header.entries) names.push_back(name);
  return names;
}

bool GgufFile::contains(std::string_view name) const { return contents_->header.entries.contains(name); }

const GgufTensor& GgufFile::info(std::string_view name) const { return contents_->entry(name).stored; }

Tensor GgufFile::load(std::string_view name, std::optional<Device> device) const {
  return contents_->load(name, [&](const GgufTensor& stored, std::span<const std::byte> bytes) {
    if (stored.format) return dequantize(from_blocks(bytes, stored.shape, *stored.format, device));
    return tensor(bytes, stored.shape, stored.dtype.value_or(f32), device);
  });
}

QuantizedTensor GgufFile::load_quantized(std::string_view name, std::optional<Device> device) const {
  return contents_->load(name, [&](const GgufTensor& stored, std::span<const std::byte> bytes) {
    if (stored.format) return from_blocks(bytes, stored.shape, *stored.format, device);
    throw Error(ErrorCode::kDTypeMismatch,
                absl::StrCat(contents_->in_file("tensor", name), " is ", stored.type, ", which is not quantized"));
  });
}

}  // namespace sinter
