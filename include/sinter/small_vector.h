// A vector of plain values that keeps its first few in place, so that shapes cost no allocation.
// Public headers may show no third-party type, which is why this one is Sinter's own.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <initializer_list>
#include <iterator>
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
  SmallVector(const SmallVector&) = default;
  SmallVector& operator=(const SmallVector&) = default;
  SmallVector(SmallVector&& other) noexcept { *this = std::move(other); }
  SmallVector& operator=(SmallVector&& other) noexcept {
    local_ = other.local_;
    spilled_ = std::exchange(other.spilled_, {});
    size_ = std::exchange(other.size_, 0);
    return *this;
  }
  ~SmallVector() = default;

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  [[nodiscard]] T* data() { return spilled_.empty() ? local_.data() : spilled_.data(); }
  [[nodiscard]] const T* data() const { return spilled_.empty() ? local_.data() : spilled_.data(); }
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
    if (spilled_.empty() && size_ < N) {
      local_[size_++] = value;
      return;
    }
    if (spilled_.empty()) spilled_.assign(local_.begin(), local_.end());
    spilled_.push_back(value);
    ++size_;
  }
  void pop_back() {
    if (!spilled_.empty()) spilled_.pop_back();
    --size_;
  }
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
    return std::equal(a.begin(), a.end(), b.begin(), b.end());
  }

 private:
  std::array<T, N> local_{};
  std::vector<T> spilled_;  // Holds all the elements whenever it is not empty.
  std::size_t size_ = 0;
};

}  // namespace sinter
