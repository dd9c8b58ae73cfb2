#include "onnx/ops/windows.h"

#include <algorithm>

namespace sinter::onnx {

Windows stated_windows(const Call& call, const Integers& sizes) {
  // Products of two such numbers do not overflow.
  constexpr std::int64_t kMost = std::int64_t{1} << 30;
  const std::size_t rank = sizes.size();
  const auto checked = [&](const Integers& list, std::size_t count, std::int64_t least) {
    const auto is_in_range = [&](std::int64_t number) { return number >= least && number <= kMost; };
    Call::require(list.size() == count && std::ranges::all_of(list, is_in_range),
                  "its kernel, strides, dilations and pads must be in range, and fit its input's axes");
    return list;
  };
  checked(sizes, rank, 1);
  const Integers strides = checked(call.integers("strides", Integers(rank, 1)), rank, 1);
  const Integers dilations = checked(call.integers("dilations", Integers(rank, 1)), rank, 1);
  const Integers none(2 * rank);
  const Integers pads = checked(auto_pad_of(call) == "NOTSET" ? call.integers("pads", none) : none, 2 * rank, 0);
  Windows windows;
  for (std::size_t i = 0; i < rank; ++i)
    windows.push_back({sizes[i], strides[i], dilations[i], pads[i], pads[rank + i]});
  return windows;
}

Windows windows_over(const Call& call, const Shape& input, const Integers& sizes) {
  Call::require(sizes.size() + 2 == input.size(), "its kernel must have two axes fewer than its input");
  Windows windows = stated_windows(call, sizes);
  for (std::size_t i = 0; i < windows.size() && auto_pad_of(call).starts_with("SAME"); ++i) {
    Window& window = windows[i];
    const std::int64_t last_start = (input[i + 2] - 1) / window.stride * window.stride;
    share_padding(call, std::max<std::int64_t>(0, last_start + window.reach() - input[i + 2]), window);
  }
  return windows;
}

void share_padding(const Call& call, std::int64_t total, Window& window) {
  const std::int64_t lesser = total >> 1;
  window.before = auto_pad_of(call) == "SAME_UPPER" ? lesser : total - lesser;
  window.after = total - window.before;
}

std::string_view auto_pad_of(const Call& call) {
  return call.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
}

bool is_symmetric(const Windows& windows) {
  return std::ranges::all_of(windows, [](const Window& window) { return window.before == window.after; });
}

Extents extents_of(const Windows& windows, std::int64_t Window::* member) {
  return windows.size() == 1 ? Extents(windows[0].*member) : Extents(windows[0].*member, windows[1].*member);
}

}  // namespace sinter::onnx
