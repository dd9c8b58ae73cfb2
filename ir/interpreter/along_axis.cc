#include "ir/interpreter/along_axis.h"

#include <algorithm>
#include <string>
#include <utility>

#include "ir/interpreter/element.h"
#include "ir/lines.h"

namespace sinter {
namespace {

using Elements = std::vector<std::uint64_t>;

Elements scan(const Lines& lines, DType dtype, const Elements& terms, const Elements& keys) {
  Elements result(terms.size());
  for (std::int64_t line = 0; line < lines.count(); ++line) {
    long double real = 0;
    std::uint64_t integer = 0;
    for (std::int64_t i = 0; i < lines.length; ++i) {
      const std::int64_t at = lines.at(line, i);
      const bool goes_on = i > 0 && (keys.empty() || keys[at] == keys[at - lines.inner]);
      real = (goes_on ? real : -0.0L) + decode_element(terms[at], dtype);
      integer = (goes_on ? integer : 0) + terms[at];
      result[at] = is_floating(dtype) ? encode_element(real, dtype) : wrap_integer(integer, dtype);
    }
  }
  return result;
}

Elements argsort(const Lines& lines, DType dtype, const Elements& keys) {
  Elements result(keys.size());
  std::vector<std::pair<std::int64_t, std::int64_t>> order(lines.length);
  for (std::int64_t line = 0; line < lines.count(); ++line) {
    for (std::int64_t i = 0; i < lines.length; ++i) order[i] = {decode_integer(keys[lines.at(line, i)], dtype), i};
    std::ranges::sort(order);
    for (std::int64_t i = 0; i < lines.length; ++i) result[lines.at(line, i)] = order[i].second;
  }
  return result;
}

Elements scatter(const Lines& lines, Elements result, const Elements& indices, const Elements& updates) {
  const Lines given{lines.outer, std::ssize(indices), lines.inner};
  for (std::int64_t i = 0; i < given.length; ++i) {
    const std::int64_t coordinate = coordinate_of(indices[i], lines.length, Op::kScatter);
    for (std::int64_t line = 0; line < lines.count(); ++line) {
      result[lines.at(line, coordinate)] = updates[given.at(line, i)];
    }
  }
  return result;
}

}  // namespace

Elements interpret_along_axis(const Graph& graph, const Node& node, std::span<const Elements> values) {
  const Lines lines = lines_of(node);
  const auto operand = [&](std::size_t index) -> const Elements& { return values[node.operands[index]]; };
  if (node.op == Op::kScatter) return scatter(lines, operand(0), operand(1), operand(2));
  if (node.op == Op::kArgSort) return argsort(lines, graph.operand(node).dtype, operand(0));
  return scan(lines, node.dtype, operand(0), node.operands.size() > 1 ? operand(1) : Elements{});
}

std::int64_t coordinate_of(std::uint64_t index_bits, std::int64_t extent, Op op) {
  const std::int64_t index = decode_integer(index_bits, i64);
  if (index < -extent || index >= extent) {
    throw Error(ErrorCode::kIndexOutOfRange, std::string(info(op).name) + ": index " + std::to_string(index) +
                                                 " is outside an axis of " + std::to_string(extent));
  }
  return index < 0 ? index + extent : index;
}

}  // namespace sinter
