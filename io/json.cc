#include "io/json.h"

#include <set>
#include <vector>

#include "io/bad_file.h"
#include "io/quote.h"

namespace sinter {
namespace {

constexpr std::size_t kMaxDepth = 16;  // A header needs 3, and readers skip fields they do not know.

// Finds what building the document would hide or suffer from: a repeated key, and nesting or values without bound.
class StructureCheck final : public nlohmann::json_sax<Json> {
 public:
  explicit StructureCheck(const char* what) : what_(what) {}

  bool start_object(std::size_t /*size*/) override { return enter(); }
  bool start_array(std::size_t /*size*/) override { return enter(); }
  bool end_object() override { return leave(); }
  bool end_array() override { return leave(); }
  bool key(std::string& key) override {
    if (!keys_.back().insert(key).second) {
      reject(what_, " has a duplicate name, ", quote(key), keys_.size() > 1 ? ", in " + quote(section_) : "");
    }
    if (keys_.size() == 1) section_ = key;
    return true;
  }
  bool parse_error(std::size_t position, const std::string& /*token*/, const Json::exception& /*error*/) override {
    reject(what_, " is not valid JSON in UTF-8, near its byte ", position);
  }
  bool null() override { return count(); }
  bool boolean(bool /*value*/) override { return count(); }
  bool number_integer(std::int64_t /*value*/) override { return count(); }
  bool number_unsigned(std::uint64_t /*value*/) override { return count(); }
  bool number_float(double /*value*/, const std::string& /*text*/) override { return count(); }
  bool string(std::string& /*value*/) override { return count(); }
  bool binary(Json::binary_t& /*value*/) override { return count(); }

 private:
  bool count() {
    if (++values_ > kMaxJsonValues) reject(what_, " has more than ", kMaxJsonValues, " values");
    return true;
  }
  bool enter() {
    if (keys_.size() == kMaxDepth) reject(what_, " is nested more than ", kMaxDepth, " deep");
    keys_.emplace_back();
    return count();
  }
  bool leave() {
    keys_.pop_back();
    return true;
  }

  const char* what_;
  std::size_t values_ = 0;
  std::vector<std::set<std::string>> keys_;  // Of each object that is open.
  std::string section_;
};

}  // namespace

Json parse_json_object(const std::string& text, const char* what) {
  // The parser would take a NUL for the end of the text.
  if (text.find('\0') != std::string::npos) reject(what, " is not JSON in UTF-8: it has a NUL byte, as UTF-16 does");
  StructureCheck check(what);
  Json::sax_parse(text, &check);
  Json object = Json::parse(text);
  if (!object.is_object()) reject(what, " is a JSON ", object.type_name(), ", not an object");
  return object;
}

}  // namespace sinter
