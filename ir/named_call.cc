#include "ir/named_call.h"

#include <algorithm>
#include <cstring>

namespace sinter {
namespace {

constexpr std::size_t kHeaderWords = 2;

void require(bool condition) {
  if (!condition) throw Error(ErrorCode::kBadFile, "the attributes of a call are not well formed");
}

template <typename T>
T read_one(ArchiveReader& read) {
  T value{};
  read(value);
  return value;
}

// The kinds are numbered as the alternatives of `AttributeValue` are.
AttributeValue read_value(ArchiveReader& read) {
  const auto kind = read_one<std::uint64_t>(read);
  if (kind == 0) return read_one<std::int64_t>(read);
  if (kind == 1) return read_one<double>(read);
  if (kind == 2) return read_one<std::string>(read);
  require(kind == 3);
  return read_one<Shape>(read);
}

TensorType read_type(ArchiveReader& read) {
  const auto dtype_name = read_one<std::string>(read);
  const auto* dtype = std::ranges::find_if(kAllDTypes, [&](DType each) { return name(each) == dtype_name; });
  require(dtype != std::end(kAllDTypes));
  TensorType type{*dtype, read_one<Shape>(read)};
  std::int64_t bytes = item_size(type.dtype);
  for (const std::int64_t extent : type.shape) require(extent > 0 && !__builtin_mul_overflow(bytes, extent, &bytes));
  return type;
}

template <typename T>
const T& attribute_of(const OpAttributes& attributes, std::string_view name, const char* kind) {
  const auto found = attributes.entries().find(name);
  const bool is_there = found != attributes.entries().end();
  if (const T* value = is_there ? std::get_if<T>(&found->second.value) : nullptr) return *value;
  throw Error(ErrorCode::kInvalidArgument, "the attribute \"" + std::string(name) +
                                               (is_there ? "\" must be " : "\" is missing; it must be ") + kind);
}

}  // namespace

std::int64_t OpAttributes::integer(std::string_view name) const {
  return attribute_of<std::int64_t>(*this, name, "an integer");
}

double OpAttributes::number(std::string_view name) const {
  const auto found = entries_.find(name);
  const bool is_integer = found != entries_.end() && std::holds_alternative<std::int64_t>(found->second.value);
  return is_integer ? static_cast<double>(integer(name)) : attribute_of<double>(*this, name, "a number");
}

const std::string& OpAttributes::text(std::string_view name) const {
  return attribute_of<std::string>(*this, name, "a text");
}

const Shape& OpAttributes::integers(std::string_view name) const {
  return attribute_of<Shape>(*this, name, "a list of integers");
}

void write_attributes(ArchiveWriter& write, const OpAttributes& attributes) {
  write(attributes.entries().size());
  for (const auto& [name, attribute] : attributes.entries()) {
    write(name, attribute.value.index());
    std::visit([&](const auto& value) { write(value); }, attribute.value);
  }
}

OpAttributes read_attributes(ArchiveReader& read) {
  OpAttributes attributes;
  for (auto left = read_one<std::uint64_t>(read); left > 0; --left) {
    auto name = read_one<std::string>(read);
    attributes.set(std::move(name), read_value(read));
  }
  return attributes;
}

Attributes call_attributes(const NamedCall& call, std::size_t output) {
  ArchiveWriter write;
  write(call.op);
  write_attributes(write, call.attributes);
  write(call.output_names, call.outputs.size());
  for (const auto& [dtype, shape] : call.outputs) write(name(dtype), shape);
  const Bytes bytes = write.take();

  Attributes words = {static_cast<std::int64_t>(output), std::ssize(bytes)};
  words.resize(kHeaderWords + ((bytes.size() + 7) / 8));
  words.back() = 0;
  std::memcpy(words.data() + kHeaderWords, bytes.data(), bytes.size());
  return words;
}

NamedCall named_call(const Node& node) {
  require(node.attributes.size() > kHeaderWords);
  const ByteView room = std::as_bytes(std::span(node.attributes.data(), node.attributes.size()).subspan(kHeaderWords));
  const auto length = static_cast<std::size_t>(node.attributes[1]);
  require(length <= room.size());

  ArchiveReader read(room.first(length));
  NamedCall call;
  read(call.op);
  call.attributes = read_attributes(read);
  read(call.output_names);
  for (auto left = read_one<std::uint64_t>(read); left > 0; --left) call.outputs.push_back(read_type(read));
  read.expect_end();
  require(call.output_names.empty() ? call.outputs.size() == 1 : call.output_names.size() == call.outputs.size());
  require(output_number(node) < call.outputs.size() &&
          call.outputs[output_number(node)] == TensorType{node.dtype, node.shape});
  return call;
}

bool same_call(const Node& a, const Node& b) {
  return a.op == Op::kCall && b.op == Op::kCall && a.operands == b.operands &&
         std::equal(a.attributes.begin() + 1, a.attributes.end(), b.attributes.begin() + 1, b.attributes.end());
}

}  // namespace sinter
