// Random tensors. An element is a pure function of a key, a counter and its position, on every backend (Philox4x32-10).
#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "sinter/tensor.h"

namespace sinter::random {

/// Names a stream of random values: the same key gives the same tensor, and leaves the process's generator alone.
struct Key {
  friend bool operator==(const Key&, const Key&) = default;

  std::uint64_t bits = 0;
};

/// The key for a seed.
inline Key key(std::uint64_t seed) { return {seed}; }
/// `count` keys whose streams are independent of each other and of `parent`'s.
SINTER_API std::vector<Key> split(Key parent, int count = 2, Location location = Location::current());

/// Restarts the process's generator, which serves the draws that have no key. It starts as if seeded with 0.
SINTER_API void seed(std::uint64_t value);
/// The value with which that generator was last seeded.
SINTER_API std::uint64_t initial_seed();

/// All that the process's generator remembers.
struct State {
  friend bool operator==(const State&, const State&) = default;

  std::uint64_t seed = 0;
  /// How many draws have been recorded since the seeding.
  std::uint64_t counter = 0;
};

/// The state of the process's generator, which may be saved in order to resume a run.
SINTER_API State state();
/// Makes the next draws those that followed `saved`, in this process or another.
SINTER_API void set_state(State saved);

/// Values of a floating dtype, uniform in [low, high).
SINTER_API Tensor uniform(Shape shape, DType dtype = f32, double low = 0, double high = 1, std::optional<Key> key = {},
                          std::optional<Device> device = {}, Location location = Location::current());
/// Values uniform in [0, 1), on `device`.
SINTER_API Tensor uniform(Shape shape, DType dtype, Device device, Location location = Location::current());
/// The same in f32.
inline Tensor uniform(Shape shape, Device device, Location location = Location::current()) {
  return uniform(std::move(shape), f32, device, location);
}
/// Values uniform in [0, 1), from `key`.
inline Tensor uniform(Shape shape, Key key, DType dtype = f32, std::optional<Device> device = {},
                      Location location = Location::current()) {
  return uniform(std::move(shape), dtype, 0, 1, key, device, location);
}
/// Values uniform in [low, high).
inline Tensor uniform(Shape shape, double low, double high, DType dtype = f32, std::optional<Device> device = {},
                      Location location = Location::current()) {
  return uniform(std::move(shape), dtype, low, high, {}, device, location);
}
/// The same in f32, on `device`.
inline Tensor uniform(Shape shape, double low, double high, Device device, Location location = Location::current()) {
  return uniform(std::move(shape), low, high, f32, device, location);
}
/// The same from `key`.
inline Tensor uniform(Shape shape, double low, double high, Key key, DType dtype = f32,
                      std::optional<Device> device = {}, Location location = Location::current()) {
  return uniform(std::move(shape), dtype, low, high, key, device, location);
}

/// Values of a floating dtype, normally distributed.
SINTER_API Tensor normal(Shape shape, DType dtype = f32, double mean = 0, double deviation = 1,
                         std::optional<Key> key = {}, std::optional<Device> device = {},
                         Location location = Location::current());
/// Standard normal values, on `device`.
SINTER_API Tensor normal(Shape shape, DType dtype, Device device, Location location = Location::current());
/// The same in f32.
inline Tensor normal(Shape shape, Device device, Location location = Location::current()) {
  return normal(std::move(shape), f32, device, location);
}
/// Standard normal values, from `key`.
inline Tensor normal(Shape shape, Key key, DType dtype = f32, std::optional<Device> device = {},
                     Location location = Location::current()) {
  return normal(std::move(shape), dtype, 0, 1, key, device, location);
}
/// Normal values of this mean and deviation.
inline Tensor normal(Shape shape, double mean, double deviation, DType dtype = f32, std::optional<Device> device = {},
                     Location location = Location::current()) {
  return normal(std::move(shape), dtype, mean, deviation, {}, device, location);
}
/// The same in f32, on `device`.
inline Tensor normal(Shape shape, double mean, double deviation, Device device,
                     Location location = Location::current()) {
  return normal(std::move(shape), mean, deviation, f32, device, location);
}
/// The same from `key`.
inline Tensor normal(Shape shape, double mean, double deviation, Key key, DType dtype = f32,
                     std::optional<Device> device = {}, Location location = Location::current()) {
  return normal(std::move(shape), dtype, mean, deviation, key, device, location);
}

}  // namespace sinter::random
