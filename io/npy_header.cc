#include "io/npy_header.h"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <limits>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "io/bad_file.h"
#include "io/quote.h"

namespace sinter::npy {
namespace {

static_assert(std::endian::native == std::endian::little, "lengths are copied as they are stored");

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr std::size_t kVersionEnd = kMagic.size() + 2;
// The most that version 1 can hold. Only records with thousands of fields need more, and 32 axes need under 1,000.
constexpr std::uint32_t kMaxHeaderBytes = 65'535;
constexpr std::size_t kDataAlignment = 64;  // What NumPy pads to.

constexpr std::pair<std::string_view, DType> kTypeCodes[] = {
    {"b1", boolean}, {"u1", u8},  {"i1", i8},  {"i2", i16}, {"u4", u32},
    {"i4", i32},     {"i8", i64}, {"f2", f16}, {"f4", f32}, {"f8", f64},
};

// The few Python literals that a header is made of.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_(text) {}

  bool accept(std::string_view token) {
    skip_spaces();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) missing(quote(token));
  }

  void expect_end() {
    skip_spaces();
    if (!rest_.empty()) missing("its end");
  }

  // Calls `item` for each one of a list that ends with `close`, and may have a comma before that.
  template <typename Item>
  void list(std::string_view close, const Item& item) {
    while (!accept(close)) {
      item();
      if (accept(",")) continue;
      expect(close);
      return;
    }
  }

  std::string_view string() {
    skip_spaces();
    const bool opens = rest_.starts_with('\'') || rest_.starts_with('"');
    const std::size_t close = opens ? rest_.find(rest_.front(), 1) : std::string_view::npos;
    if (close == std::string_view::npos) missing("a string");
    const std::string_view text = rest_.substr(1, close - 1);
    rest_.remove_prefix(close + 1);
    return text;
  }

  bool truth() {
    if (accept("True")) return true;
    if (!accept("False")) missing("True or False");
    return false;
  }

  std::int64_t extent() {
    skip_spaces();
    std::int64_t value = 0;
    const auto [stop, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    if (error != std::errc() || value < 0) missing("an extent from 0 to 2^63 - 1");
    rest_.remove_prefix(stop - rest_.data());
    accept("L");  // Python 2 wrote its long integers so.
    return value;
  }

 private:
  void skip_spaces() {
    while (!rest_.empty() && absl::ascii_isspace(rest_.front())) rest_.remove_prefix(1);
  }

  [[noreturn]] void missing(const std::string& wanted) const {
    reject("the header should have ", wanted, rest_.empty() ? " where it ends" : " at " + quote(rest_));
  }

  std::string_view rest_;
};

void parse_type(Scanner& scanner, Header& header) {
  if (scanner.accept("[")) {
    throw Error(ErrorCode::kUnsupported, "it holds records, and Sinter has no structured dtypes");
  }
  const std::string_view type = scanner.string();
  const std::string_view code = type.substr(type.find_first_of("<>|=") == 0 ? 1 : 0);
  if (type.starts_with('>')) header.layout.byte_order = std::endian::big;
  for (const auto& [known, dtype] : kTypeCodes) {
    if (code != known) continue;
    header.dtype = dtype;
    return;
  }
  const char* hint = "; convert it with astype in NumPy";
  if (code.starts_with('O')) hint = ", which is pickled Python objects";
  if (code == "V2") hint = ", which is two untyped bytes, as extensions save bfloat16; save it as float32 instead";
  throw Error(ErrorCode::kUnsupported, absl::StrCat("it has the unsupported dtype ", quote(type), hint));
}

void parse_shape(Scanner& scanner, Header& header) {
  scanner.expect("(");
  scanner.list(")", [&] {
    if (header.shape.size() == kMaxRank) {
      throw Error(ErrorCode::kUnsupported, absl::StrCat("it has more than ", kMaxRank, " axes"));
    }
    header.shape.push_back(scanner.extent());
  });
}

void parse_order(Scanner& scanner, Header& header) { header.layout.fortran_order = scanner.truth(); }

Header parse_dictionary(std::string_view text) {
  struct Field {
    std::string_view key;
    void (*parse)(Scanner&, Header&);
    bool seen = false;
  };
  Field fields[] = {{"descr", parse_type}, {"fortran_order", parse_order}, {"shape", parse_shape}};
  Header header;
  Scanner scanner(text);
  scanner.expect("{");
  scanner.list("}", [&] {
    const std::string_view key = scanner.string();
    Field* const field = std::ranges::find(fields, key, &Field::key);
    if (field == std::end(fields)) reject("the header has the unknown key ", quote(key));
    if (std::exchange(field->seen, true)) reject("the header repeats the key ", quote(key));
    scanner.expect(":");
    field->parse(scanner, header);
  });
  scanner.expect_end();
  for (const Field& field : fields) {
    if (!field.seen) reject("the header lacks the key ", quote(field.key));
  }
  return header;
}

std::string read_text(const InputFile& file, std::uint64_t offset, std::uint64_t length) {
  if (file.size() < offset + length) {
    reject("it is truncated: the header needs ", offset + length, " bytes, and there are ", file.size());
  }
  return file.read_text(offset, length);
}

void check_magic(const InputFile& file) {
  if (file.size() == 0) reject("it is empty");
  const std::string start = read_text(file, 0, std::min<std::uint64_t>(file.size(), kVersionEnd));
  if (kMagic.starts_with(start.substr(0, kMagic.size()))) return;
  reject_impostor(start);
  reject("it begins with ", quote(start), ", not with \"\\x93NUMPY\"");
}

void check_size(const Header& header, std::uint64_t data_bytes) {
  std::int64_t room = std::numeric_limits<std::int64_t>::max() / item_size(header.dtype);
  for (const std::int64_t extent : header.shape) {
    if (extent > room) reject("the shape ", to_string(header.shape), " has too many elements");
    if (extent > 1) room /= extent;
  }
  const auto needed = static_cast<std::uint64_t>(element_count(header.shape)) * item_size(header.dtype);
  if (needed == data_bytes) return;
  const std::string sizes = absl::StrCat(std::string(name(header.dtype)), " of shape ", to_string(header.shape),
                                         " needs ", needed, " bytes, and ", data_bytes, " follow the header");
  if (needed > data_bytes) reject("it is truncated: ", sizes);
  reject("it goes on after its array: ", sizes, "; if it holds several arrays, save each in a file of its own");
}

}  // namespace

Header read_header(const InputFile& file) try {
  check_magic(file);
  const std::string version = read_text(file, kMagic.size(), 2);
  const int major = static_cast<unsigned char>(version[0]);
  const int minor = static_cast<unsigned char>(version[1]);
  if (major < 1 || major > 3 || minor != 0) {
    throw Error(ErrorCode::kUnsupported,
                absl::StrCat("it is of format version ", major, ".", minor, ", and Sinter reads 1.0, 2.0 and 3.0"));
  }
  // Version 2 widened the length. Version 3 made the text UTF-8, which matters only to the names of fields.
  const std::string length_field = read_text(file, kVersionEnd, major == 1 ? 2 : 4);
  std::uint32_t length = 0;
  std::memcpy(&length, length_field.data(), length_field.size());
  if (length > kMaxHeaderBytes)
    reject("the header is too long: ", length, " bytes, where the limit is ", kMaxHeaderBytes);

  const std::uint64_t text_offset = kVersionEnd + length_field.size();
  Header header = parse_dictionary(read_text(file, text_offset, length));
  header.data_offset = text_offset + length;
  check_size(header, file.size() - header.data_offset);
  return header;
} catch (const Error& error) {
  if (error.code() == ErrorCode::kIo) throw;
  const char* verdict = error.code() == ErrorCode::kBadFile ? "' is not a valid .npy file: " : "' cannot be loaded: ";
  throw Error(error.code(), absl::StrCat("'", file.path().string(), verdict, error.what()));
}

std::string format_header(const Header& header) {
  const char* order = header.layout.byte_order == std::endian::big ? ">" : "<";
  if (item_size(header.dtype) == 1) order = "|";
  const std::string code(
      std::ranges::find(kTypeCodes, header.dtype, &std::pair<std::string_view, DType>::second)->first);
  std::string text =
      absl::StrCat("{'descr': '", order, code, "', 'fortran_order': ", header.layout.fortran_order ? "True" : "False",
                   ", 'shape': (", absl::StrJoin(header.shape, ", "), header.shape.size() == 1 ? "," : "", "), }");

  // Version 1 has room for any tensor's header, and every reader knows it.
  const std::size_t unpadded = kVersionEnd + sizeof(std::uint16_t) + text.size() + 1;
  text.append(kDataAlignment - (unpadded % kDataAlignment), ' ').push_back('\n');
  const std::string version_and_length{1, 0, static_cast<char>(text.size() % 256),
                                       static_cast<char>(text.size() / 256)};
  return std::string(kMagic) + version_and_length + text;
}

}  // namespace sinter::npy
