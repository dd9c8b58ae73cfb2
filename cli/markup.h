// HTML and SVG in which text cannot be mistaken for markup: a string becomes `Markup` only by being escaped.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>

namespace sinter::cli {

/// A row of text and elements.
class Markup {
 public:
  using Attributes = std::initializer_list<std::pair<const char*, std::string>>;

  Markup() = default;
  /// Text. Its unprintable characters are spelled out, but for line feeds and tabs.
  Markup(const std::string& text);                         // NOLINT(google-explicit-constructor)
  Markup(const char* text) : Markup(std::string(text)) {}  // NOLINT(google-explicit-constructor)

  /// An element. Only the names are taken as they are, so those must be literals.
  static Markup element(const char* name, Attributes attributes, const Markup& content);

  Markup& operator+=(const Markup& more) {
    source_ += more.source_;
    return *this;
  }
  friend Markup operator+(Markup first, const Markup& second) { return std::move(first += second); }

  [[nodiscard]] const std::string& source() const { return source_; }

 private:
  std::string source_;
};

/// As `Markup::element`.
inline Markup tag(const char* name, Markup::Attributes attributes, const Markup& content) {
  return Markup::element(name, attributes, content);
}
inline Markup tag(const char* name, const Markup& content) { return Markup::element(name, {}, content); }

}  // namespace sinter::cli
