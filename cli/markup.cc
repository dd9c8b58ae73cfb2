#include "cli/markup.h"

#include <map>

#include "cli/printable.h"

namespace sinter::cli {

Markup::Markup(const std::string& text) {
  static const std::map<char, std::string_view> kEntities = {
      {'&', "&amp;"}, {'<', "&lt;"}, {'>', "&gt;"}, {'"', "&quot;"}, {'\'', "&#39;"}, {'\n', "\n"}, {'\t', "\t"}};
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view character = rest.substr(0, std::max<std::size_t>(printable_length(rest), 1));
    const auto entity = kEntities.find(character[0]);
    source_ += entity != kEntities.end() ? std::string(entity->second) : printable(character);
    rest.remove_prefix(character.size());
  }
}

Markup Markup::element(const char* name, Attributes attributes, const Markup& content) {
  Markup markup;
  std::string& source = markup.source_;
  source.append("<").append(name);
  for (const auto& [key, value] : attributes) {
    source.append(" ").append(key).append("=\"").append(Markup(value).source_).append("\"");
  }
  source.append(">").append(content.source_).append("</").append(name).append(">");
  return markup;
}

}  // namespace sinter::cli
