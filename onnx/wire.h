// Reading Protobuf's wire format, with the checks that protozero leaves to its caller.
#pragma once

#include <cstdint>
#include <string_view>
#include <type_traits>

#include "io/bad_file.h"
#include "protozero/pbf_reader.hpp"

namespace sinter::onnx {

/// The field that a message is at. One that is not read is skipped.
class Field {
 public:
  /// Calls `visit(field)` for each of the message's fields.
  template <typename Visit>
  static void for_each(std::string_view message, Visit visit) {
    try {
      for (Field field(message); field.reader_.next();) {
        field.is_read_ = false;
        visit(field);
        if (!field.is_read_) field.reader_.skip();
      }
    } catch (const protozero::exception&) {
      reject("it is cut short, or is not in Protobuf's format");
    }
  }

  [[nodiscard]] std::uint32_t number() const { return reader_.tag(); }
  std::int64_t integer() { return as(Wire::varint).get_int64(); }
  std::string_view bytes() {
    const protozero::data_view view = as(Wire::length_delimited).get_view();
    return {view.data(), view.size()};
  }

  /// Calls `take` with each number of a repeated field, packed or not. `T` is `std::int64_t`, `float` or `double`.
  template <typename T, typename Take>
  void numbers(Take take) {
    const auto take_all = [&](const auto& range) {
      for (const T value : range) take(value);
    };
    const bool is_packed = reader_.wire_type() == Wire::length_delimited;
    if constexpr (std::is_same_v<T, float>) {
      is_packed ? take_all(as(Wire::length_delimited).get_packed_float()) : take(as(Wire::fixed32).get_float());
    } else if constexpr (std::is_same_v<T, double>) {
      is_packed ? take_all(as(Wire::length_delimited).get_packed_double()) : take(as(Wire::fixed64).get_double());
    } else {
      is_packed ? take_all(as(Wire::length_delimited).get_packed_int64()) : take(integer());
    }
  }

 private:
  using Wire = protozero::pbf_wire_type;

  explicit Field(std::string_view message) : reader_(message.data(), message.size()) {}

  protozero::pbf_reader& as(Wire type) {
    if (reader_.wire_type() != type) reject("a field has another type than ONNX's schema gives it");
    is_read_ = true;
    return reader_;
  }

  protozero::pbf_reader reader_;
  bool is_read_ = false;
};

}  // namespace sinter::onnx
