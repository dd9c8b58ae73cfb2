#include "tensor/transforms/colouring.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "sinter/small_vector.h"

namespace sinter {
namespace {

constexpr std::int64_t kUncoloured = -1;

class ColourSet {
 public:
  void insert(std::int64_t colour) {
    grow_to((colour / kWordBits) + 1);
    words_[colour / kWordBits] |= std::uint64_t{1} << (colour % kWordBits);
  }

  void merge(const ColourSet& other) {
    grow_to(other.words_.size());
    for (std::size_t i = 0; i < other.words_.size(); ++i) words_[i] |= other.words_[i];
  }

  void keep_below(std::int64_t colour) {
    words_.resize((colour / kWordBits) + 1, 0);
    words_.back() &= (std::uint64_t{1} << (colour % kWordBits)) - 1;
  }

  [[nodiscard]] std::int64_t first_missing() const {
    const auto* open = std::ranges::find_if(words_, [](std::uint64_t word) { return ~word != 0; });
    return ((open - words_.begin()) * kWordBits) + (open == words_.end() ? 0 : std::countr_one(*open));
  }

 private:
  static constexpr int kWordBits = 64;

  void grow_to(std::size_t words) { words_.resize(std::max(words, words_.size()), 0); }

  SmallVector<std::uint64_t, 1> words_;
};

// No colouring of the columns takes fewer colours than this.
std::int64_t longest_row(const Pattern& pattern) {
  std::int64_t longest = 0;
  for (std::int64_t i = 0; i < pattern.rows(); ++i)
    longest = std::max<std::int64_t>(longest, std::ssize(pattern.row(i)));
  return longest;
}

// Each row of `lines` in turn takes the first colour that none of its places has yet.
Colouring colour_greedily(const Pattern& lines, bool by_rows) {
  Colouring colouring{.by_rows = by_rows};
  std::vector<ColourSet> at_place(lines.columns);
  for (std::int64_t line = 0; line < lines.rows(); ++line) {
    ColourSet taken;
    for (const std::int64_t place : lines.row(line)) taken.merge(at_place[place]);
    const std::int64_t colour = colouring.colours.emplace_back(taken.first_missing());
    for (const std::int64_t place : lines.row(line)) at_place[place].insert(colour);
    if (!lines.row(line).empty()) colouring.count = std::max(colouring.count, colour + 1);
  }
  return colouring;
}

template <typename PlaceOf>
void place_entries(const Pattern& pattern, Colouring& colouring, PlaceOf place_of) {
  for (std::int64_t i = 0; i < pattern.rows(); ++i) {
    for (const std::int64_t j : pattern.row(i)) colouring.places.push_back(place_of(i, j));
  }
}

}  // namespace

Colouring colour_lines(const Pattern& pattern) {
  const Pattern turned = pattern.transposed();
  const std::int64_t least_by_rows = longest_row(turned);
  const std::int64_t least_by_columns = longest_row(pattern);
  const auto colour = [&](bool by_rows) { return colour_greedily(by_rows ? pattern : turned, by_rows); };
  Colouring best = colour(least_by_rows < least_by_columns);
  if (best.count > std::max(least_by_rows, least_by_columns)) {
    Colouring other = colour(!best.by_rows);
    if (other.count < best.count) best = std::move(other);
  }
  place_entries(pattern, best, [&](std::int64_t i, std::int64_t j) {
    return best.by_rows ? (best.colours[i] * pattern.columns) + j : (best.colours[j] * pattern.rows()) + i;
  });
  return best;
}

// This is a restricted star colouring: neighbours differ, and two neighbours of a vertex may share a colour only if it
// is greater than the vertex's own. So of an entry's row and column, the one with the lesser colour is alone in it.
Colouring colour_symmetric(const Pattern& pattern) {
  const std::int64_t size = pattern.rows();
  std::vector<std::int64_t> order(size);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::int64_t i) { return std::pair(-std::ssize(pattern.row(i)), i); });

  Colouring colouring{.colours = std::vector(size, kUncoloured)};
  std::vector<std::int64_t>& colours = colouring.colours;
  // The colours that a further neighbour of each vertex may not have.
  std::vector<ColourSet> barred(size);
  for (const std::int64_t vertex : order) {
    ColourSet taken = barred[vertex];
    for (const std::int64_t neighbour : pattern.row(vertex)) taken.merge(barred[neighbour]);
    const std::int64_t colour = colours[vertex] = taken.first_missing();
    barred[vertex].keep_below(colour);
    barred[vertex].insert(colour);
    for (const std::int64_t neighbour : pattern.row(vertex)) {
      if (colours[neighbour] == kUncoloured || colour < colours[neighbour]) barred[neighbour].insert(colour);
    }
    if (!pattern.row(vertex).empty()) colouring.count = std::max(colouring.count, colour + 1);
  }
  place_entries(pattern, colouring, [&](std::int64_t i, std::int64_t j) {
    return colours[j] <= colours[i] ? (colours[j] * size) + i : (colours[i] * size) + j;
  });
  return colouring;
}

}  // namespace sinter
