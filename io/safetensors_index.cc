#include "io/safetensors_index.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "io/bad_file.h"
#include "io/file.h"
#include "io/json.h"
#include "io/quote.h"

namespace sinter::safetensors {
namespace {

namespace fs = std::filesystem;

// Each stays open. The largest checkpoints have a few hundred.
constexpr std::size_t kMaxShards = 4096;

[[noreturn]] void refuse_folder(const fs::path& folder, const std::string& reason) {
  throw Error(ErrorCode::kIo, absl::StrCat("cannot read '", folder.string(), "': ", reason));
}

// Hidden ones are left out, such as the "._" companions that macOS makes.
std::set<std::string> names_in(const fs::path& folder) {
  std::set<std::string> names;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    if (std::string name = entry->path().filename(); !name.starts_with('.')) names.insert(std::move(name));
  }
  if (error) refuse_folder(folder, error.message());
  return names;
}

Json read_weight_map(const fs::path& path) {
  const InputFile file(path);
  if (file.size() > kMaxJsonBytes)
    reject("it is too long: ", file.size(), " bytes, where the limit is ", kMaxJsonBytes);
  const std::string text = file.read_text(0, file.size());
  if (!text.starts_with('{')) reject_impostor(text);
  Json map = std::move(parse_json_object(text, "it")["weight_map"]);
  if (!map.is_object()) reject("it has no object \"weight_map\"");
  return map;
}

}  // namespace

fs::path checkpoint_in(const fs::path& folder) {
  const std::set<std::string> names = names_in(folder);
  for (const char* usual : {"model.safetensors", "model.safetensors.index.json"}) {
    if (names.contains(usual)) return folder / usual;
  }
  for (const char* ending : {".safetensors.index.json", ".safetensors"}) {
    std::vector<std::string> found;
    std::ranges::copy_if(names, std::back_inserter(found),
                         [&](const std::string& name) { return name.ends_with(ending); });
    if (found.empty()) continue;
    // A lone shard, such as "model-00001-of-00002.safetensors", is only a part of the checkpoint.
    const bool is_shard = found[0].ends_with(".safetensors") && found[0].find("-of-0") != std::string::npos;
    if (is_shard && !found[0].ends_with("-of-00001.safetensors")) {
      refuse_folder(folder, "it is a folder with the shard " + quote(found[0]) + " and no index");
    }
    if (found.size() == 1) return folder / found[0];
    refuse_folder(folder, "it is a folder with both " + quote(found[0]) + " and " + quote(found[1]) + "; name one");
  }
  refuse_folder(folder, "it is a folder with no safetensors file");
}

Index read_index(const fs::path& path) try {
  const Json map = read_weight_map(path);
  Index index;
  std::map<std::string_view, std::size_t> positions;  // By the name in the index. Several may lead to one file.
  for (const auto& item : map.items()) {
    if (!item.value().is_string()) reject("the shard of tensor ", quote(item.key()), " is not a string");
    const auto& name = item.value().get_ref<const std::string&>();
    const auto [position, is_new] = positions.try_emplace(name);
    if (positions.size() > kMaxShards) reject("it names more than ", kMaxShards, " shards");
    if (is_new) {
      const std::optional<fs::path> shard = file_beside(path, name);
      if (!shard) reject("the shard ", quote(name), " is not in the index's folder, or is a link that leads out of it");
      position->second = std::ranges::find(index.shards, *shard) - index.shards.begin();
      if (position->second == index.shards.size()) index.shards.push_back(*shard);
    }
    index.homes.emplace(item.key(), position->second);
  }
  return index;
} catch (const Error& error) {
  if (error.code() != ErrorCode::kBadFile) throw;
  reject("'", path.string(), "' is not a valid safetensors index: ", error.what());
}

}  // namespace sinter::safetensors
