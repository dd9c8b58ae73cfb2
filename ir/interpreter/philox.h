// Philox4x32-10 on the host (Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3", 2011).
#pragma once

#include <array>
#include <cstdint>

namespace sinter {

/// The four words at the 128-bit counter whose halves are `low` and `high`.
constexpr std::array<std::uint32_t, 4> philox(std::uint64_t key, std::uint64_t low, std::uint64_t high) {
  // The algorithm's multipliers, the steps of its key schedule, and its rounds.
  constexpr std::uint64_t kMultiplier0 = 0xD2511F53;
  constexpr std::uint64_t kMultiplier1 = 0xCD9E8D57;
  constexpr std::uint32_t kKeyStep0 = 0x9E3779B9;
  constexpr std::uint32_t kKeyStep1 = 0xBB67AE85;
  constexpr int kRounds = 10;

  const auto lower = [](std::uint64_t x) { return static_cast<std::uint32_t>(x); };
  const auto upper = [](std::uint64_t x) { return static_cast<std::uint32_t>(x >> 32); };
  std::array<std::uint32_t, 4> words = {lower(low), upper(low), lower(high), upper(high)};
  std::uint32_t key0 = lower(key);
  std::uint32_t key1 = upper(key);
  for (int round = 0; round < kRounds; ++round) {
    const std::uint64_t product0 = kMultiplier0 * words[0];
    const std::uint64_t product1 = kMultiplier1 * words[2];
    words = {upper(product1) ^ words[1] ^ key0, lower(product1), upper(product0) ^ words[3] ^ key1, lower(product0)};
    key0 += kKeyStep0;
    key1 += kKeyStep1;
  }
  return words;
}

}  // namespace sinter
