// Reading a FlatBuffer that may hold anything.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <type_traits>

#include "flatbuffers/flatbuffers.h"
#include "sinter/error.h"
#include "sinter/operation.h"

namespace sinter {

/// FlatBuffers' verifier, and the two checks that it lacks. It lets any number of offsets lead to one vector, so that
/// unpacking a small buffer takes any amount of memory; and it does not look at the alignment of a vector's elements.
class FlatBufferCheck {
 public:
  /// `what` names the buffer in errors, which are `kBadFile`.
  FlatBufferCheck(const Bytes& bytes, const char* what)
      : data_(reinterpret_cast<const std::uint8_t*>(bytes.data())), size_(bytes.size()), room_(size_), what_(what) {
    require(size_ > sizeof(flatbuffers::uoffset_t) && size_ < FLATBUFFERS_MAX_BUFFER_SIZE);  // The verifier asserts it.
  }

  /// A new one, which allows as many tables as the buffer has room for.
  [[nodiscard]] flatbuffers::Verifier verifier() const {
    return flatbuffers::Verifier(data_, size_, kMostDepth, size_ / sizeof(flatbuffers::soffset_t));
  }

  void require(bool is_well_formed) const {
    if (!is_well_formed) throw Error(ErrorCode::kBadFile, std::string(what_) + " is not well formed");
  }

  /// Counts verified vectors and strings, which may be null, against the buffer's size. Sinter's writers share none.
  template <typename... Elements>
  void count(const flatbuffers::Vector<Elements>*... vectors) {
    (count_one(vectors), ...);
  }

 private:
  static constexpr flatbuffers::uoffset_t kMostDepth = 8;  // No schema is recursive, and the deepest has 5 levels.

  template <typename Element>
  void count_one(const flatbuffers::Vector<Element>* vector) {
    using Stored = std::remove_pointer_t<Element>;  // A vector of structs is declared as one of pointers.
    if (vector == nullptr) return;
    const std::size_t bytes = sizeof(flatbuffers::uoffset_t) + (vector->size() * sizeof(Stored));
    require(bytes <= room_ && (vector->size() == 0 || (vector->Data() - data_) % alignof(Stored) == 0));
    room_ -= bytes;
  }

  const std::uint8_t* data_;
  std::size_t size_;
  std::size_t room_;
  const char* what_;
};

}  // namespace sinter
