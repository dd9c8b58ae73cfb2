#include "sinter/safetensors.h"

#include <algorithm>
#include <deque>
#include <span>
#include <utility>

#include "absl/strings/str_cat.h"
#include "io/bad_file.h"
#include "io/file.h"
#include "io/quote.h"
#include "io/safetensors_header.h"
#include "io/safetensors_index.h"
#include "sinter/creation.h"
#include "sinter/eval.h"

namespace sinter {
namespace {

using safetensors::Entry;

std::vector<std::byte> staging_for(const Entry& entry, std::string_view name, const std::filesystem::path& path) {
  return staging_memory(entry.end - entry.begin, "tensor " + quote(name), path);
}

struct Shard {
  explicit Shard(const std::filesystem::path& path) : file(path), header(safetensors::read_header(file)) {}

  InputFile file;
  safetensors::Header header;
};

}  // namespace

struct SafetensorsFile::Contents {
  explicit Contents(const std::filesystem::path& given) {
    std::error_code unknown;  // Opening it then says what is wrong.
    path = std::filesystem::is_directory(given, unknown) ? safetensors::checkpoint_in(given) : given;
    const safetensors::Index index =
        path.extension() == ".json" ? safetensors::read_index(path) : safetensors::Index{{path}};
    for (const std::filesystem::path& shard : index.shards) shards.emplace_back(shard);
    for (const auto& [name, position] : index.homes) {
      if (!shards[position].header.entries.contains(name)) {
        reject("'", path.string(), "' puts tensor ", quote(name), " in '", index.shards[position].string(),
               "', which lacks it");
      }
    }
    for (std::size_t i = 0; i < shards.size(); ++i) {
      metadata.insert(shards[i].header.metadata.begin(), shards[i].header.metadata.end());
      for (const auto& [name, entry] : shards[i].header.entries) {
        if (const auto listed = index.homes.find(name); listed != index.homes.end() && listed->second != i) continue;
        if (homes.emplace(name, &shards[i]).second) continue;
        reject("'", path.string(), "' does not list tensor ", quote(name), ", which two of its shards have");
      }
    }
  }

  [[nodiscard]] const Shard& home(std::string_view name) const {
    const auto found = homes.find(name);
    if (found != homes.end()) return *found->second;
    throw Error(ErrorCode::kInvalidArgument, absl::StrCat("'", path.string(), "' has no tensor ", quote(name)));
  }

  /// Of the only file, or of the index.
  std::filesystem::path path;
  std::deque<Shard> shards;
  std::map<std::string_view, const Shard*> homes;
  SafetensorsMetadata metadata;
};

SafetensorsFile::SafetensorsFile(const std::filesystem::path& path) : contents_(std::make_shared<Contents>(path)) {}

std::vector<std::string> SafetensorsFile::names() const {
  std::vector<std::string> names;
  names.reserve(contents_->homes.size());
  for (const auto& [name, shard] : contents_->homes) names.emplace_back(name);
  return names;
}

bool SafetensorsFile::contains(std::string_view name) const { return contents_->homes.contains(name); }

const SafetensorsTensor& SafetensorsFile::info(std::string_view name) const {
  return contents_->home(name).header.entries.find(name)->second.stored;
}

const SafetensorsMetadata& SafetensorsFile::metadata() const { return contents_->metadata; }

Tensor SafetensorsFile::load(std::string_view name, std::optional<Device> device) const {
  const auto& [file, header] = contents_->home(name);
  const Entry& entry = header.entries.find(name)->second;
  if (!entry.stored.dtype) {
    throw Error(ErrorCode::kUnsupported, absl::StrCat("tensor ", quote(name), " in '", file.path().string(),
                                                      "' has the unsupported dtype ", entry.stored.type));
  }
  std::vector<std::byte> bytes = staging_for(entry, name, file.path());
  file.read(header.data_offset + entry.begin, bytes);
  return tensor(std::span<const std::byte>(bytes), entry.stored.shape, *entry.stored.dtype, device);
}

NamedTensors load_safetensors(const std::filesystem::path& path, std::optional<Device> device) {
  const SafetensorsFile file(path);
  NamedTensors tensors;
  for (const std::string& name : file.names()) tensors.emplace(name, file.load(name, device));
  return tensors;
}

void save_safetensors(const std::filesystem::path& path, const NamedTensors& tensors,
                      const SafetensorsMetadata& metadata) {
  if (path.extension() == ".json") {
    throw Error(ErrorCode::kInvalidArgument, absl::StrCat("cannot save tensors to '", path.string(),
                                                          "': a .json file is read as an index of shards"));
  }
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
