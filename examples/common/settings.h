// The JSON files in a model's folder.
#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "examples/common/text.h"
#include "nlohmann/json.hpp"
#include "sinter/error.h"

namespace common {

using Json = nlohmann::json;

/// One JSON file of settings. A file that is not there has none.
class Settings {
 public:
  explicit Settings(std::filesystem::path path, Json::value_t kind = Json::value_t::object)
      : path_(std::move(path)), json_(kind) {
    if (!std::filesystem::exists(path_)) return;
    json_ = Json::parse(read_text(path_), nullptr, false);
    if (json_.type() != kind) fail(std::string("it is not a valid JSON ") + Json(kind).type_name());
  }

  [[noreturn]] void fail(const std::string& cause) const {
    throw sinter::Error(sinter::ErrorCode::kBadFile, "'" + path_.string() + "': " + cause);
  }

  [[nodiscard]] const Json& json() const { return json_; }

  template <typename T>
  [[nodiscard]] T get(const std::string& key, std::optional<T> fallback = {}) const try {
    if (json_.contains(key) && !json_[key].is_null()) return json_[key].get<T>();
    if (!fallback) fail(key + " is missing");
    return *fallback;
  } catch (const Json::type_error&) {
    fail(key + " should be a " + Json(T()).type_name() + ", and is a " + json_[key].type_name());
  }

  [[nodiscard]] std::int64_t size(const std::string& key) const {
    const auto value = get<double>(key);
    if (value < 1 || value > INT32_MAX || !json_[key].is_number_integer()) fail(key + " is not a possible size");
    return static_cast<std::int64_t>(value);
  }

  /// The setting `key`, which must be a `T` that `is_valid`. `wanted` says the same in words.
  template <typename T, typename Valid>
  [[nodiscard]] T checked(const std::string& key, const std::string& wanted, Valid is_valid) const try {
    if (!json_.contains(key)) fail(key + " is missing");
    T value = json_[key].get<T>();
    if (!is_valid(value)) fail(key + " must be " + wanted);
    return value;
  } catch (const Json::exception&) {
    fail(key + " must be " + wanted);
  }

  [[nodiscard]] std::string one_of(const std::string& key, const std::vector<std::string>& choices) const {
    return checked<std::string>(key, "one of " + Json(choices).dump(),
                                [&](const std::string& value) { return std::ranges::count(choices, value) != 0; });
  }

  /// The settings in the object `key`.
  [[nodiscard]] Settings section(const std::string& key) const {
    Settings part = *this;
    part.json_ = checked<Json>(key, "an object", [](const Json& value) { return value.is_object(); });
    return part;
  }

  /// Other values belong to other models, whose weights might load and then give wrong results.
  void require(const std::string& key, const std::string& supported) const {
    const auto value = get<std::string>(key, supported);
    if (value != supported) fail(key + " is " + Json(value).dump() + ", and only \"" + supported + "\" is supported");
  }

 private:
  std::filesystem::path path_;
  Json json_;
};

}  // namespace common
