// The expressions that random programs are made of.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "tests/random_graphs/program.h"

namespace sinter::test {

/// What a form needs of its operands `b` and `c` and of its choices, given `a`. By default `i` is a position along
/// `axis`, `j` is from 1 to 3, `k` is any extent, and `shape` is that of `a`. Most forms need more than this says, and
/// refuse the rest when they are recorded.
enum class Needs : std::uint8_t {
  kInput,   ///< No operands: it is a stored tensor of `shape`.
  kSource,  ///< No operands: it is pending.
  kNothing,
  kPartners,     ///< They broadcast with `a`.
  kTwins,        ///< They have its shape and dtype.
  kShuffled,     ///< `shape` has the elements of `a` in other extents.
  kStretched,    ///< `a` broadcasts to `shape`.
  kPermutation,  ///< `axes` has each axis once.
  kStrides,      ///< `shape` is `i` steps of `j` elements, and `k` elements within a step.
  kIndexList,    ///< `b` is `k` indices along `axis`, and `c` is like `a` with as many entries there.
  kIndices,      ///< The same, with `b` in the shape of `c`.
  kWholeBlocks,  ///< `i` more elements would make the last axis whole blocks of 32.
  kRows,         ///< They are vectors as long as the last axis.
  kHalfRows,     ///< Or half as long.
  kChannels,     ///< Or as long as axis 1.
  kMatrices,     ///< They are of the last extent by `k`.
  kWeights,      ///< `b` is of `k` by the last extent, and `c` a vector of `k`.
  kBlocks,       ///< `shape` is `k` rows of blocks of format `j`, which are `i` elements longer than the last axis.
  kClasses,      ///< `b` is an index along axis 1 for each of the other positions.
  kFilters,      ///< `b` is the filters of a convolution in `i` groups, and `c` its bias.
  kBackFilters,  ///< The same for a transposed one.
  kKeys,         ///< They are like `a` with `k` rows.
};

struct Form {
  /// C++, in terms of `a`, `b`, `c` and the members of `Choices`.
  std::string_view text;
  Needs needs;
  /// The same, compiled.
  Tensor (*record)(const Tensor& a, const Tensor& b, const Tensor& c, const Choices& choices);

  [[nodiscard]] bool is_input() const { return needs == Needs::kInput; }
  /// Whether the text has `a`, `b` or `c`.
  [[nodiscard]] bool reads_operand(int number) const;
};

/// Each family is as likely as the next, so that the many math functions do not crowd out the rest.
std::span<const std::span<const Form>> form_families();
/// Those that make a tensor from nothing.
std::span<const Form> source_forms();

/// Random elements; random elements from `i` to below `j`; and special values at about every `j`-th place.
extern const Form kRandomInput;
extern const Form kRangedInput;
extern const Form kSpecialInput;

}  // namespace sinter::test
