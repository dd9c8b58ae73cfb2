#include "io/safetensors_header.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "io/bad_file.h"
#include "io/json.h"
#include "io/quote.h"

namespace sinter::safetensors {
namespace {

static_assert(std::endian::native == std::endian::little, "lengths and elements are copied as they are stored");

constexpr std::size_t kLengthBytes = sizeof(std::uint64_t);
constexpr char kMetadataKey[] = "__metadata__";

struct ElementType {
  std::string_view name;
  std::uint64_t bits;
  std::optional<DType> dtype;
};

constexpr ElementType kElementTypes[] = {
    {"BOOL", 8, boolean}, {"U8", 8, u8},    {"I8", 8, i8},      {"I16", 16, i16},   {"U32", 32, u32}, {"I32", 32, i32},
    {"I64", 64, i64},     {"F16", 16, f16}, {"BF16", 16, bf16}, {"F32", 32, f32},   {"F64", 64, f64}, {"U16", 16},
    {"U64", 64},          {"C64", 64},      {"F4", 4},          {"F6_E2M3", 6},     {"F6_E3M2", 6},   {"F8_E5M2", 8},
    {"F8_E4M3", 8},       {"F8_E8M0", 8},   {"F8_E4M3FNUZ", 8}, {"F8_E5M2FNUZ", 8},
};

std::string read_text(const InputFile& file) {
  if (file.size() == 0) reject("it is empty");
  if (file.size() < kLengthBytes) reject("it is truncated: ", file.size(), " bytes cannot hold a header");
  const std::string start = file.read_text(0, kLengthBytes);
  std::uint64_t length = 0;
  std::memcpy(&length, start.data(), kLengthBytes);
  if (length > kMaxJsonBytes) {
    reject_impostor(start);
    reject("the header is too long: ", length, " bytes, where the limit is ", kMaxJsonBytes);
  }
  if (length > file.size() - kLengthBytes) {
    reject("it is truncated: the header is ", length, " bytes long, and only ", file.size() - kLengthBytes, " follow");
  }
  return file.read_text(kLengthBytes, length);
}

SafetensorsMetadata parse_metadata(const Json& object) {
  if (object.is_null()) return {};
  if (!object.is_object()) reject(kMetadataKey, " is not an object");
  SafetensorsMetadata metadata;
  for (const auto& item : object.items()) {
    if (!item.value().is_string()) reject("the metadata value for ", quote(item.key()), " is not a string");
    metadata.emplace(item.key(), item.value().get<std::string>());
  }
  return metadata;
}

std::vector<std::uint64_t> parse_counts(const std::string& tensor, const Json& entry, const char* field) {
  const auto list = entry.find(field);
  if (list == entry.end()) reject(tensor, " has no ", field);
  if (!list->is_array() || !std::all_of(list->begin(), list->end(), std::mem_fn(&Json::is_number_unsigned))) {
    reject(tensor, ": ", field, " must be a list of whole numbers that are not negative and fit in 64 bits");
  }
  return list->get<std::vector<std::uint64_t>>();
}

const ElementType& parse_type(const std::string& tensor, const Json& entry) {
  const auto field = entry.find("dtype");
  if (field == entry.end() || !field->is_string()) reject(tensor, " has no dtype");
  const auto& name = field->get_ref<const std::string&>();
  const auto* type = std::ranges::find(kElementTypes, name, &ElementType::name);
  if (type == std::end(kElementTypes)) reject(tensor, " has the unknown dtype ", quote(name));
  return *type;
}

Entry parse_entry(const std::string& name, const Json& fields) {
  const std::string tensor = "tensor " + quote(name);
  if (!fields.is_object()) reject(tensor, " is not described by an object");
  const ElementType& type = parse_type(tensor, fields);
  const std::vector<std::uint64_t> extents = parse_counts(tensor, fields, "shape");
  if (extents.size() > kMaxRank) reject(tensor, " has ", extents.size(), " axes, where the limit is ", kMaxRank);
  // An empty tensor's other extents must not overflow either, since they make its strides.
  std::int64_t bits = static_cast<std::int64_t>(type.bits);
  for (const std::uint64_t extent : extents) {
    if (extent != 0 && __builtin_mul_overflow(bits, extent, &bits)) reject(tensor, " has a shape whose size overflows");
  }
  const Shape shape(extents.begin(), extents.end());
  if (element_count(shape) == 0) bits = 0;
  if (bits % 8 != 0) reject(tensor, " does not fill a whole number of bytes");

  const std::vector<std::uint64_t> offsets = parse_counts(tensor, fields, "data_offsets");
  if (offsets.size() != 2) reject(tensor, " has ", offsets.size(), " data_offsets in place of 2");
  if (offsets[0] > offsets[1]) reject(tensor, " ends at offset ", offsets[1], ", before it begins at ", offsets[0]);
  if (std::cmp_not_equal(offsets[1] - offsets[0], bits / 8)) {
    reject(tensor, " has a size mismatch: ", std::string(type.name), " of shape ", to_string(shape), " needs ",
           bits / 8, " bytes, and its offsets span ", offsets[1] - offsets[0]);
  }
  return {{std::string(type.name), type.dtype, shape}, offsets[0], offsets[1]};
}

// The format has every byte of data belong to exactly one tensor.
void check_coverage(const Header& header, std::uint64_t data_bytes) {
  std::vector<std::tuple<std::uint64_t, std::uint64_t, std::string_view>> spans;
  spans.reserve(header.entries.size());
  for (const auto& [name, entry] : header.entries) spans.emplace_back(entry.begin, entry.end, name);
  std::ranges::sort(spans);
  std::uint64_t covered = 0;
  std::string_view previous;
  for (const auto& [begin, end, name] : spans) {
    if (end > data_bytes) {
      reject("tensor ", quote(name), " is out of range: it ends at offset ", end, ", and there are ", data_bytes,
             " bytes of data; the file may be truncated");
    }
    if (begin < covered) reject("tensor ", quote(name), " overlaps tensor ", quote(previous));
    if (begin > covered) reject("there is a hole of ", begin - covered, " bytes before tensor ", quote(name));
    covered = end;
    previous = name;
  }
  if (covered < data_bytes) reject(data_bytes - covered, " bytes at the end belong to no tensor");
}

void require_utf8(const char* role, const std::string& text) {
  try {
    std::ignore = Json(text).dump();
  } catch (const Json::type_error&) {
    throw Error(ErrorCode::kInvalidArgument, absl::StrCat("the ", role, " ", quote(text), " is not valid UTF-8"));
  }
}

}  // namespace

Header read_header(const InputFile& file) try {
  const std::string text = read_text(file);
  const Json object = parse_json_object(text, "the header");
  Header header{.data_offset = kLengthBytes + text.size()};
  for (const auto& item : object.items()) {
    if (item.key() == kMetadataKey) {
      header.metadata = parse_metadata(item.value());
    } else {
      header.entries.emplace(item.key(), parse_entry(item.key(), item.value()));
    }
  }
  check_coverage(header, file.size() - header.data_offset);
  return header;
} catch (const Error& error) {
  if (error.code() != ErrorCode::kBadFile) throw;
  reject("'", file.path().string(), "' is not a valid safetensors file: ", error.what());
}

std::string format_header(const Header& header) {
  // A tensor is an object with a dtype, two lists and two offsets, besides its extents.
  constexpr std::size_t kValuesOfTensor = 6;
  std::size_t values = 2 + header.metadata.size();
  for (const auto& [name, entry] : header.entries) values += kValuesOfTensor + entry.stored.shape.size();
  if (values > kMaxJsonValues) {
    throw Error(ErrorCode::kInvalidArgument,
                absl::StrCat("the header would have ", values, " values, where the limit is ", kMaxJsonValues));
  }
  Json object = Json::object();
  for (const auto& [key, value] : header.metadata) {
    require_utf8("metadata key", key);
    require_utf8("metadata value", value);
    object[kMetadataKey][key] = value;
  }
  for (const auto& [name, entry] : header.entries) {
    require_utf8("tensor name", name);
    if (name == kMetadataKey) throw Error(ErrorCode::kInvalidArgument, "the format reserves the name " + quote(name));
    Json& fields = object[name];
    fields["dtype"] = entry.stored.type;
    fields["shape"] = std::vector<std::int64_t>(entry.stored.shape.begin(), entry.stored.shape.end());
    fields["data_offsets"] = std::vector{entry.begin, entry.end};
  }
  std::string text = object.dump();
  text.resize((text.size() + kLengthBytes - 1) / kLengthBytes * kLengthBytes, ' ');
  const std::uint64_t length = text.size();
  if (length > kMaxJsonBytes) {
    throw Error(ErrorCode::kInvalidArgument,
                absl::StrCat("names and metadata take ", length, " bytes, where the limit is ", kMaxJsonBytes));
  }
  std::string start(kLengthBytes, '\0');
  std::memcpy(start.data(), &length, kLengthBytes);
  return start + text;
}

std::string_view type_name(DType dtype) {
  return std::ranges::find(kElementTypes, std::optional(dtype), &ElementType::dtype)->name;
}

}  // namespace sinter::safetensors
