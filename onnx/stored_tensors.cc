#include "onnx/stored_tensors.h"

#include <algorithm>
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

namespace fs = std::filesystem;
using Entries = std::map<std::string_view, std::string_view>;

void add_entry(Entries& entries, std::string_view message) {
  std::string_view key;
  std::string_view value;
  Field::for_each(message, [&](Field& field) {
    if (field.number() == 1) key = field.bytes();
    if (field.number() == 2) value = field.bytes();
  });
  entries[key] = value;
}

bool is_below(const fs::path& file, const fs::path& folder) {
  return std::ranges::mismatch(folder, file).in1 == folder.end();
}

class TensorReader {
 public:
  TensorReader(const TensorProto& tensor, const fs::path& model)
      : tensor_(tensor),
        model_(model),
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
    fail_as_damaged(absl::StrCat("the tensor ", quote(tensor_.name), " ", problem));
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

  // A download cache keeps a model and its data as links to files that lie side by side elsewhere.
  [[nodiscard]] fs::path locate(std::string_view location) const {
    const fs::path relative(location);
    const bool escapes = location.empty() || location.find('\0') != std::string_view::npos || relative.is_absolute() ||
                         std::count(relative.begin(), relative.end(), "..") > 0;
    const std::string outside = "has its data in " + quote(location) + ", which is not in the model's folder";
    if (escapes) refuse(outside);
    std::error_code error;
    const fs::path folder = fs::canonical(fs::absolute(model_).parent_path(), error);
    const fs::path real_model = error ? fs::path() : fs::canonical(model_, error);
    const fs::path file = error ? fs::path() : fs::canonical(folder / relative, error);
    if (error) {
      throw Error(ErrorCode::kIo, absl::StrCat("cannot read ", quote(location), ", the data of the tensor ",
                                               quote(tensor_.name), ": ", error.message()));
    }
    if (!is_below(file, folder) && file.parent_path() != real_model.parent_path()) refuse(outside);
    return file;
  }

  void read_external(Entries& entries) {
    const InputFile file(locate(entries["location"]));
    const std::uint64_t offset = number_in(entries, "offset", 0);
    expect_size(number_in(entries, "length", size_));
    if (offset > file.size() || size_ > file.size() - offset)
      refuse("reaches past the end of " + quote(entries["location"]));
    data_ = staging_memory(size_, quote(tensor_.name), file.path());
    file.read(offset, data_);
  }

  const TensorProto& tensor_;
  const fs::path& model_;
  DType dtype_;
  std::uint64_t size_;
  Bytes data_;
};

}  // namespace

Value load_tensor(const TensorProto& tensor, const fs::path& model, Device device) {
  TensorReader reader(tensor, model);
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
