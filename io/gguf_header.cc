#include "io/gguf_header.h"

#include <algorithm>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "io/bad_file.h"
#include "io/quote.h"

namespace sinter::gguf {
namespace {

constexpr std::string_view kMagic = "GGUF";
constexpr std::uint64_t kDefaultAlignment = 32;
constexpr std::uint32_t kMostAxes = 4;
// Real headers have tens of megabytes, a hundred keys, thousands of tensors, and under two million values in flat
// arrays.
constexpr std::uint64_t kMostHeaderBytes = std::uint64_t{256} << 20;
constexpr std::uint64_t kMostKeys = std::uint64_t{1} << 16;
constexpr std::uint64_t kMostTensors = std::uint64_t{1} << 20;
constexpr int kDeepestArray = 8;
constexpr std::uint64_t kMostValues = std::uint64_t{1} << 23;
// A key's or a name's length, and then a type and a byte, or a rank, a type and an offset.
constexpr std::uint64_t kShortestPair = 13;
constexpr std::uint64_t kShortestRecord = 24;
// No file is this long, and the bytes of so many elements still fit an i64.
constexpr std::uint64_t kMostElements = std::uint64_t{1} << 59;

enum class ValueType : std::uint8_t {
  kU8,
  kI8,
  kU16,
  kI16,
  kU32,
  kI32,
  kF32,
  kBool,
  kString,
  kArray,
  kU64,
  kI64,
  kF64
};

struct TensorType {
  std::uint32_t number;
  std::string_view name;
  std::optional<DType> dtype = std::nullopt;
};

// GGML's types, but for those that are a `QuantFormat`.
constexpr TensorType kTensorTypes[] = {
    {0, "F32", f32},  {1, "F16", f16}, {9, "Q8_1"},        {10, "Q2_K"},     {11, "Q3_K"},     {15, "Q8_K"},
    {16, "IQ2_XXS"},  {17, "IQ2_XS"},  {18, "IQ3_XXS"},    {19, "IQ1_S"},    {20, "IQ4_NL"},   {21, "IQ3_S"},
    {22, "IQ2_S"},    {23, "IQ4_XS"},  {24, "I8", i8},     {25, "I16", i16}, {26, "I32", i32}, {27, "I64", i64},
    {28, "F64", f64}, {29, "IQ1_M"},   {30, "BF16", bf16}, {34, "TQ1_0"},    {35, "TQ2_0"},    {39, "MXFP4"},
    {40, "NVFP4"},    {41, "Q1_0"},
};

GgufTensor tensor_of_type(std::uint32_t number) {
  for (const QuantFormat format : kAllQuantFormats) {
    if (static_cast<std::uint32_t>(format) == number) return {.type = std::string(name(format)), .format = format};
  }
  const auto* type = std::ranges::find(kTensorTypes, number, &TensorType::number);
  if (type == std::end(kTensorTypes)) return {.type = absl::StrCat(number)};
  return {.type = std::string(type->name), .dtype = type->dtype};
}

class Reader {
 public:
  explicit Reader(const MappedFile& file) : file_(file), rest_(file.bytes()) {}

  Header run() && {
    read_version();
    const auto tensors = number<std::uint64_t>();
    const auto pairs = number<std::uint64_t>();
    require_room(tensors, kShortestRecord, "tensors");
    require_room(pairs, kShortestPair, "keys");
    if (tensors > kMostTensors) refuse(" has ", tensors, " tensors, where the limit is ", kMostTensors);
    if (pairs > kMostKeys) refuse(" has ", pairs, " keys, where the limit is ", kMostKeys);
    for (std::uint64_t i = 0; i < pairs; ++i) read_pair(i);
    for (std::uint64_t i = 0; i < tensors; ++i) read_record(i);
    place_tensors();
    return std::move(header_);
  }

 private:
  template <typename... Words>
  [[noreturn]] void refuse(const Words&... words) const {
    reject(subject_, words...);
  }

  void require_room(std::uint64_t count, std::uint64_t bytes_each, const char* what) const {
    if (count <= rest_.size() / bytes_each) return;
    refuse(" has ", count, " ", what, ", and only ", rest_.size(), " bytes are left: the file is truncated or damaged");
  }

  std::span<const std::byte> take(std::uint64_t bytes) {
    if (bytes > rest_.size()) refuse(" is cut short: the file is truncated");
    if (file_.bytes().size() - rest_.size() + bytes > kMostHeaderBytes) {
      refuse(" brings the header to more than ", kMostHeaderBytes, " bytes");
    }
    return std::exchange(rest_, rest_.subspan(bytes)).first(bytes);
  }

  template <typename T>
  T number() {
    T value{};
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    return value;
  }

  std::string characters(std::uint64_t count) { return {reinterpret_cast<const char*>(take(count).data()), count}; }

  std::string text() {
    const auto length = number<std::uint64_t>();
    require_room(length, 1, "bytes in a string");
    return characters(length);
  }

  void read_version() {
    if (rest_.empty()) reject("the file is empty");
    const std::string_view start(reinterpret_cast<const char*>(rest_.data()), rest_.size());
    if (const std::string magic = characters(std::min(kMagic.size(), rest_.size())); !kMagic.starts_with(magic)) {
      reject_impostor(start);
      reject("it begins with ", quote(magic), ", not with \"GGUF\"");
    }
    const auto version = number<std::uint32_t>();
    if (version != 0 && version % 0x10000 == 0) throw Error(ErrorCode::kUnsupported, "it is big-endian");
    if (version != 2 && version != 3) {
      throw Error(ErrorCode::kUnsupported,
                  absl::StrCat("it has version ", version, " of GGUF, and 2 and 3 are supported"));
    }
    header_.version = static_cast<int>(version);
  }

  ValueType value_type() {
    const auto type = number<std::uint32_t>();
    if (type > static_cast<std::uint32_t>(ValueType::kF64)) refuse(" has the unknown value type ", type);
    return static_cast<ValueType>(type);
  }

  // NOLINTNEXTLINE(misc-no-recursion): to `kDeepestArray`.
  GgufValue::Array array(int depth) {
    if (depth == kDeepestArray) refuse(" has arrays more than ", kDeepestArray, " deep");
    const ValueType type = value_type();
    const auto count = number<std::uint64_t>();
    require_room(count, 1, "elements in an array");
    values_ += count;
    if (values_ > kMostValues) refuse(" brings the metadata to more than ", kMostValues, " values");
    GgufValue::Array elements;
    elements.reserve(count);
    for (std::uint64_t i = 0; i < count; ++i) elements.push_back(value(type, depth + 1));
    return elements;
  }

  // NOLINTNEXTLINE(misc-no-recursion): the same.
  GgufValue value(ValueType type, int depth) {
    switch (type) {
      case ValueType::kU8:
        return {std::uint64_t{number<std::uint8_t>()}};
      case ValueType::kI8:
        return {std::int64_t{number<std::int8_t>()}};
      case ValueType::kU16:
        return {std::uint64_t{number<std::uint16_t>()}};
      case ValueType::kI16:
        return {std::int64_t{number<std::int16_t>()}};
      case ValueType::kU32:
        return {std::uint64_t{number<std::uint32_t>()}};
      case ValueType::kI32:
        return {std::int64_t{number<std::int32_t>()}};
      case ValueType::kU64:
        return {number<std::uint64_t>()};
      case ValueType::kI64:
        return {number<std::int64_t>()};
      case ValueType::kF32:
        return {double{number<float>()}};
      case ValueType::kF64:
        return {number<double>()};
      case ValueType::kBool:
        return {number<std::uint8_t>() != 0};
      case ValueType::kString:
        return {text()};
      case ValueType::kArray:
        break;
    }
    return {array(depth)};
  }

  void read_pair(std::uint64_t index) {
    subject_ = absl::StrCat("key number ", index + 1);
    std::string key = text();
    subject_ = "key " + quote(key);
    if (!header_.metadata.emplace(std::move(key), value(value_type(), 0)).second) refuse(" comes twice");
  }

  Shape shape() {
    const auto rank = number<std::uint32_t>();
    if (rank > kMostAxes) refuse(" has ", rank, " axes, and GGUF allows ", kMostAxes);
    Shape extents;
    std::uint64_t elements = 1;
    for (std::uint32_t axis = 0; axis < rank; ++axis) {
      const auto extent = number<std::uint64_t>();
      if (extent > kMostElements / elements)
        refuse(" has an axis of ", extent, ", which makes it larger than any file");
      elements *= std::max<std::uint64_t>(extent, 1);
      extents.insert(extents.begin(), static_cast<std::int64_t>(extent));
    }
    return extents;
  }

  [[nodiscard]] std::uint64_t bytes_of(const GgufTensor& tensor) const {
    const auto elements = static_cast<std::uint64_t>(element_count(tensor.shape));
    if (!tensor.format) return tensor.dtype ? elements * item_size(*tensor.dtype) : 0;
    const int block = block_elements(*tensor.format);
    if (tensor.shape.empty() || tensor.shape.back() % block != 0) {
      refuse(" has shape ", to_string(tensor.shape), ", and ", tensor.type, " needs rows of a multiple of ", block);
    }
    return elements / block * block_bytes(*tensor.format);
  }

  void read_record(std::uint64_t index) {
    subject_ = absl::StrCat("tensor number ", index + 1);
    std::string name = text();
    subject_ = "tensor " + quote(name);
    Shape extents = shape();
    Entry entry{tensor_of_type(number<std::uint32_t>())};
    entry.stored.shape = std::move(extents);
    entry.offset = number<std::uint64_t>();
    entry.bytes = bytes_of(entry.stored);
    if (!header_.entries.emplace(std::move(name), std::move(entry)).second) refuse(" comes twice");
  }

  [[nodiscard]] std::uint64_t alignment() const {
    const auto found = header_.metadata.find("general.alignment");
    if (found == header_.metadata.end()) return kDefaultAlignment;
    const std::uint32_t given = found->second.as<std::uint32_t>().value_or(0);
    if (given == 0) reject("general.alignment is not a positive 32-bit integer");
    return given;
  }

  // Records count their offsets from the start of the data. Of the tensors that a truncation hit, it names the first.
  void place_tensors() {
    const std::uint64_t step = alignment();
    const std::uint64_t size = file_.bytes().size();
    const std::uint64_t start = std::min(size, (size - rest_.size() + step - 1) / step * step);
    const std::uint64_t room = size - start;
    std::vector<std::pair<const std::string, Entry>*> in_order;
    in_order.reserve(header_.entries.size());
    for (auto& named : header_.entries) in_order.push_back(&named);
    std::ranges::sort(in_order, {}, [](const auto* named) { return std::tie(named->second.offset, named->first); });
    std::uint64_t end = 0;
    for (auto* named : in_order) {
      Entry& entry = named->second;
      subject_ = "tensor " + quote(named->first);
      if (entry.offset > room || entry.bytes > room - entry.offset) {
        refuse(" has ", entry.bytes, " bytes at offset ", entry.offset, ", and the data ends at ", room,
               ": the file is truncated or damaged");
      }
      if (entry.offset % step != 0) refuse(" has the offset ", entry.offset, ", which is no multiple of ", step);
      if (entry.bytes != 0 && entry.offset < end) refuse(" overlaps the tensor before it");
      end = std::max(end, entry.offset + entry.bytes);
      entry.offset += start;
    }
  }

  const MappedFile& file_;
  std::span<const std::byte> rest_;
  Header header_;
  /// What is being read, for messages.
  std::string subject_ = "the header";
  std::uint64_t values_ = 0;
};

}  // namespace

Header read_header(const MappedFile& file) try { return Reader(file).run(); } catch (const Error& error) {
  throw Error(error.code(), absl::StrCat("cannot load '", file.path().string(), "': ", error.what()));
}

}  // namespace sinter::gguf
