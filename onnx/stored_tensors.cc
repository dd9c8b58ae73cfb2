#include "onnx/stored_tensors.h"

#include <bit>
#include <charconv>

#include "absl/strings/str_cat.h"
#include "io/file.h"
#include "io/quote.h"
#include "ir/interpreter/element.h"
#include "onnx/wire.h"
#include "sinter/creation.h"

namespace sinter::onnx {
namespace {

using Entries = std::map<std::string_view, std::string_view>;

// Tensors may share data, but a short model must not fill the memory with copies of one file.
constexpr std::uint64_t kMostReadsOfFile = 16;

void add_entry(Entries& entries, std::string_view message) {
  std::string_view key;
  std::string_view value;
  Field::for_each(message, [&](Field& field) {
    if (field.number() == 1) key = field.bytes();
    if (field.number() == 2) value = field.bytes();
  });
  entries[key] = value;
}

class TensorReader {
 public:
  TensorReader(const TensorProto& tensor, ExternalData& files)
      : tensor_(tensor),
        files_(files),
        dtype_(*dtype_numbered(tensor.data_type)),
        size_(element_count(tensor.shape) * item_size(dtype_)) {}

  /// They last as long as this does.
  ByteView read() {
    std::optional<std::string_view> raw;
    Entries external;
    bool is_external = false;
    const auto append = [&](std::uint64_t bits, bool fits_dtype) {
      if (!fits_dtype || data_.size() == size_) refuse("has more elements than its shape, or those of another type");
      append_element(data_, bits, dtype_);
    };
    Field::for_each(tensor_.message, [&](Field& field) {
      const std::uint32_t number = field.number();
      if (number == 4) field.numbers<float>([&](float x) { append(std::bit_cast<std::uint32_t>(x), dtype_ == f32); });
      if (number == 10)
        field.numbers<double>([&](double x) { append(std::bit_cast<std::uint64_t>(x), dtype_ == f64); });
      if (number == 5 || number == 7 || number == 11) {
        field.numbers<std::int64_t>([&](std::int64_t x) { append(x, dtype_ != f32 && dtype_ != f64); });
      }
      if (number == 9) raw = field.bytes();
      if (number == 13) add_entry(external, field.bytes());
      if (number == 14) is_external = field.integer() == 1;
    });
    if (is_external) read_external(external);
    const ByteView bytes = raw && !is_external ? std::as_bytes(std::span(*raw)) : ByteView(data_);
    expect_size(bytes.size());
    return bytes;
  }

 private:
  [[noreturn]] void refuse(const std::string& problem) const {
    reject("the tensor ", quote(tensor_.name), " ", problem);
  }

  void expect_size(std::uint64_t bytes) const {
    if (bytes != size_) refuse(absl::StrCat("has ", bytes, " bytes, and its shape needs ", size_));
  }

  [[nodiscard]] std::uint64_t number_in(const Entries& entries, std::string_view key, std::uint64_t otherwise) const {
    const auto found = entries.find(key);
    if (found == entries.end()) return otherwise;
    const std::string_view text = found->second;
    std::uint64_t number = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
    if (error != std::errc() || end != text.end()) refuse(absl::StrCat("has the ", std::string(key), " ", quote(text)));
    return number;
  }

  void read_external(Entries& entries) {
    const std::string location = quote(entries["location"]);
    const std::optional<std::filesystem::path> path = file_beside(files_.model, entries["location"]);
    if (!path) refuse("has its data in " + location + ", which is not in the model's folder");
    const InputFile file(*path);
    const std::uint64_t offset = number_in(entries, "offset", 0);
    expect_size(number_in(entries, "length", size_));
    if (offset > file.size() || size_ > file.size() - offset) refuse("reaches past the end of " + location);
    const std::uint64_t bytes_read = files_.bytes_read[*path] += size_;
    if (bytes_read > kMostReadsOfFile * file.size()) {
      refuse("and those before it take over 16 times the size of " + location);
    }
    data_ = staging_memory(size_, quote(tensor_.name), file.path());
    file.read(offset, data_);
  }

  const TensorProto& tensor_;
  ExternalData& files_;
  DType dtype_;
  std::uint64_t size_;
  Bytes data_;
};

}  // namespace

Value load_tensor(const TensorProto& tensor, ExternalData& external, Device device) {
  TensorReader reader(tensor, external);
  const ByteView bytes = reader.read();
  Value value{*dtype_numbered(tensor.data_type), tensor.shape};
  const std::int64_t count = element_count(tensor.shape);
  if (count <= kMostKnownElements) value.known.emplace(bytes.begin(), bytes.end());
  if (value.known && value.dtype == boolean) {
    for (std::byte& byte : *value.known) byte = std::byte{byte != std::byte{0}};
  }
  // Few small integers ever reach the device, and no single number does.
  if (!value.known || (count > 1 && is_floating(value.dtype))) {
    value.tensor = sinter::tensor(bytes, value.shape, value.dtype, device);
  }
  return value;
}

}  // namespace sinter::onnx
