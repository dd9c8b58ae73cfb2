// Making small ONNX files.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "protozero/pbf_writer.hpp"
#include "sinter/shape.h"

namespace sinter::onnx {

using Names = std::vector<std::string>;

/// A message is its fields, one after another. The numbers are those of onnx.proto.
inline std::string field(std::uint32_t number, const std::string& bytes) {
  std::string out;
  protozero::pbf_writer(out).add_string(number, bytes);
  return out;
}

inline std::string integer(std::uint32_t number, std::int64_t value) {
  std::string out;
  protozero::pbf_writer(out).add_int64(number, value);
  return out;
}

/// The same in all of ten bytes, so that a fuzzer can make it any number and leave the lengths around it alone.
inline std::string wide_integer(std::uint32_t number, std::int64_t value) {
  std::string out = integer(number, -1);
  for (int i = 0; i < 10; ++i) {
    out[out.size() - 10 + i] =
        static_cast<char>((static_cast<std::uint64_t>(value) >> (7 * i) & 0x7f) | (i < 9 ? 0x80 : 0));
  }
  return out;
}

inline std::string real(std::uint32_t number, float value) {
  std::string out;
  protozero::pbf_writer(out).add_float(number, value);
  return out;
}

inline std::string node(const std::string& op, const Names& inputs, const std::string& output,
                        const std::string& rest = "") {
  std::string out = field(4, op) + field(2, output) + rest;
  for (const std::string& input : inputs) out += field(1, input);
  return out;
}

inline std::string step(const std::string& op, const Names& inputs, const std::string& output,
                        const std::string& rest = "") {
  return field(1, node(op, inputs, output, rest));
}

inline std::string attribute(const std::string& name, const std::string& value) {
  return field(5, field(1, name) + value);
}
inline std::string number(const std::string& name, float value) {
  return field(5, field(8, name) + integer(2, 1) + real(4, value));
}

/// Of f32. An extent of 0 is the dynamic "n".
inline std::string input(const std::string& name, const Shape& shape) {
  std::string axes;
  for (const std::int64_t extent : shape) axes += field(1, extent == 0 ? field(2, "n") : wide_integer(1, extent));
  return field(11, field(1, name) + field(2, field(1, integer(1, 1) + field(2, axes))));
}

/// An initializer of i64, with one axis.
inline std::string list(const std::string& name, const Shape& values) {
  std::string tensor = field(8, name) + integer(1, std::ssize(values)) + integer(2, 7);
  for (const std::int64_t value : values) tensor += wide_integer(7, value);
  return field(5, tensor);
}

inline std::string list_attribute(const std::string& name, const Shape& values) {
  std::string numbers;
  for (const std::int64_t value : values) numbers += wide_integer(8, value);
  return attribute(name, numbers);
}

/// An initializer of f32 whose data is in another file.
inline std::string external(const std::string& name, const std::string& location, const std::string& offset) {
  const std::string entries =
      field(13, field(1, "location") + field(2, location)) + field(13, field(1, "offset") + field(2, offset));
  return field(5, field(8, name) + integer(2, 1) + integer(14, 1) + entries);
}

/// Of f32.
inline std::string output(const std::string& name) {
  return field(12, field(1, name) + field(2, field(1, integer(1, 1))));
}

/// A model whose output is "y".
inline std::string file_of(const std::string& graph, const std::string& rest = "", int opset = 17) {
  return integer(1, 10) + field(7, graph + output("y")) + rest + field(8, integer(2, opset));
}

}  // namespace sinter::onnx
