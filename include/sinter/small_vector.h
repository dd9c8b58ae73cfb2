// A vector of plain values that keeps its first few in place, so that shapes cost no allocation.
// Public headers may show no third-party type, which is why this one is Sinter's own.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

namespace sinter {

/// The familiar part of `std::vector`, allocating only beyond `N` elements.
template <typename T, std::size_t N>
class SmallVector {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  using value_type = T;
  using iterator = T*;
  using const_iterator = const T*;

  SmallVector() = default;
  SmallVector(std::initializer_list<T> values) : SmallVector(values.begin(), values.end()) {}
  SmallVector(const std::vector<T>& values) : SmallVector(values.begin(), values.end()) {}
  template <std::input_iterator Iterator>
  SmallVector(Iterator first, Iterator last) {
    for (; first != last; ++first) push_back(*first);
  }
  SmallVector(const SmallVector& other) : local_(other.local_), size_(other.size_) {
    if (other.spilled_ != nullptr) spill(other.spilled_.get(), other.capacity_);
  }
  SmallVector& operator=(const SmallVector& other) {
    if (this != &other) *this = SmallVector(other);
    return *this;
  }
  SmallVector(SmallVector&& other) noexcept
      : local_(other.local_),
        spilled_(std::move(other.spilled_)),
        size_(std::exchange(other.size_, 0)),
        capacity_(std::exchange(other.capacity_, N)) {}
  SmallVector& operator=(SmallVector&& other) noexcept {
    local_ = other.local_;
    spilled_ = std::move(other.spilled_);
    size_ = std::exchange(other.size_, 0);
    capacity_ = std::exchange(other.capacity_, N);
    return *this;
  }
  ~SmallVector() = default;

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  [[nodiscard]] T* data() { return spilled_ == nullptr ? local_.data() : spilled_.get(); }
  [[nodiscard]] const T* data() const { return spilled_ == nullptr ? local_.data() : spilled_.get(); }
  [[nodiscard]] T* begin() { return data(); }
  [[nodiscard]] T* end() { return data() + size_; }
  [[nodiscard]] const T* begin() const { return data(); }
  [[nodiscard]] const T* end() const { return data() + size_; }
  T& operator[](std::size_t i) { return data()[i]; }
  const T& operator[](std::size_t i) const { return data()[i]; }
  [[nodiscard]] T& front() { return *begin(); }
  [[nodiscard]] const T& front() const { return *begin(); }
  [[nodiscard]] T& back() { return data()[size_ - 1]; }
  [[nodiscard]] const T& back() const { return data()[size_ - 1]; }

  void push_back(T value) {
    if (size_ == capacity_) spill(data(), (2 * capacity_) + 1);
    data()[size_++] = value;
  }
  void pop_back() { --size_; }
  void resize(std::size_t size, T value = {}) {
    while (size_ > size) pop_back();
    while (size_ < size) push_back(value);
  }
  void insert(const T* position, T value) {
    const std::ptrdiff_t at = position - begin();
    push_back(value);
    std::rotate(begin() + at, end() - 1, end());
  }
  void erase(const T* position) {
    T* at = begin() + (position - begin());
    std::rotate(at, at + 1, end());
    pop_back();
  }

  operator std::vector<T>() const { return {begin(), end()}; }
  friend bool operator==(const SmallVector& a, const SmallVector& b) {
    // With a predicate this is a loop in place, which for so few elements beats a call of memcmp.
    return std::equal(a.begin(), a.end(), b.begin(), b.end(), std::equal_to<>());
  }

 private:
  // Takes the elements at `source` into a new allocation.
  [[gnu::noinline]] void spill(const T* source, std::uint32_t capacity) {
    auto elements = std::make_unique<T[]>(capacity);
    std::copy_n(source, size_, elements.get());
    spilled_ = std::move(elements);
    capacity_ = capacity;
  }

  std::array<T, N> local_{};
  std::unique_ptr<T[]> spilled_;  // Holds all the elements whenever it is not null.
  std::uint32_t size_ = 0;
  std::uint32_t capacity_ = N;
};

}  // namespace sinter
