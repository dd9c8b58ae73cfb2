#include "sinter/safetensors.h"

#include <algorithm>
#include <span>
#include <utility>

#include "absl/strings/str_cat.h"
#include "io/file.h"
#include "io/quote.h"
#include "io/safetensors_header.h"
#include "sinter/creation.h"
#include "sinter/eval.h"

namespace sinter {
namespace {

using safetensors::Entry;

std::vector<std::byte> staging_for(const Entry& entry, std::string_view name, const std::filesystem::path& path) {
  return staging_memory(entry.end - entry.begin, "tensor " + quote(name), path);
}

}  // namespace

struct SafetensorsFile::Contents {
  explicit Contents(const std::filesystem::path& path) : file(path), header(safetensors::read_header(file)) {}

  [[nodiscard]] const Entry& entry(std::string_view name) const {
    const auto found = header.entries.find(name);
    if (found == header.entries.end()) {
      throw Error(ErrorCode::kInvalidArgument,
                  absl::StrCat("'", file.path().string(), "' has no tensor ", quote(name)));
    }
    return found->second;
  }

  InputFile file;
  safetensors::Header header;
};

SafetensorsFile::SafetensorsFile(const std::filesystem::path& path) : contents_(std::make_shared<Contents>(path)) {}

std::vector<std::string> SafetensorsFile::names() const {
  std::vector<std::string> names;
  names.reserve(contents_->header.entries.size());
  for (const auto& [name, entry] : contents_->header.entries) names.push_back(name);
  return names;
}

bool SafetensorsFile::contains(std::string_view name) const { return contents_->header.entries.contains(name); }

const StoredTensor& SafetensorsFile::info(std::string_view name) const { return contents_->entry(name).stored; }

const Metadata& SafetensorsFile::metadata() const { return contents_->header.metadata; }

Tensor SafetensorsFile::load(std::string_view name, Device device) const {
  const InputFile& file = contents_->file;
  const Entry& entry = contents_->entry(name);
  if (!entry.stored.dtype) {
    throw Error(ErrorCode::kUnsupported, absl::StrCat("tensor ", quote(name), " in '", file.path().string(),
                                                      "' has the unsupported dtype ", entry.stored.type));
  }
  std::vector<std::byte> bytes = staging_for(entry, name, file.path());
  file.read(contents_->header.data_offset + entry.begin, bytes);
  return tensor(std::span<const std::byte>(bytes), entry.stored.shape, *entry.stored.dtype, device);
}

NamedTensors load_safetensors(const std::filesystem::path& path, Device device) {
  const SafetensorsFile file(path);
  NamedTensors tensors;
  for (const std::string& name : file.names()) tensors.emplace(name, file.load(name, device));
  return tensors;
}

void save_safetensors(const std::filesystem::path& path, const NamedTensors& tensors, const Metadata& metadata) {
  std::vector<std::string> order;
  std::vector<Tensor> values;
  for (const auto& [name, value] : tensors) {
    if (!value.defined()) {
      throw Error(ErrorCode::kInvalidArgument, absl::StrCat("cannot save the undefined tensor ", quote(name)));
    }
    order.push_back(name);
    values.push_back(value);
  }
  // With the widest elements first, every tensor is aligned and there are no holes.
  std::ranges::sort(order, {}, [&](const std::string& name) {
    return std::pair(-item_size(tensors.at(name).dtype()), std::string_view(name));
  });

  safetensors::Header header{.metadata = metadata};
  std::uint64_t end = 0;
  for (const std::string& name : order) {
    const Tensor& value = tensors.at(name);
    const std::uint64_t begin = end;
    end += static_cast<std::uint64_t>(value.size()) * item_size(value.dtype());
    header.entries[name] = {
        {std::string(safetensors::type_name(value.dtype())), value.dtype(), value.shape()}, begin, end};
  }
  const std::string start = format_header(header);

  AtomicOutputFile file(path);
  file.append(std::as_bytes(std::span(start)));
  eval(values);
  for (const std::string& name : order) {
    std::vector<std::byte> bytes = staging_for(header.entries.at(name), name, path);
    tensors.at(name).read(tensors.at(name).dtype(), bytes);
    file.append(bytes);
  }
  file.commit();
}

}  // namespace sinter
