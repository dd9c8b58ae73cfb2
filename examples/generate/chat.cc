#include "examples/generate/chat.h"

#include <algorithm>
#include <string_view>

#include "sinter/error.h"

namespace generate {
namespace {

/// A turn is `open`, the role, `close`, `gap`, the message, `end` and `after`.
struct Format {
  std::string_view open, close, gap, end, after;
};

constexpr Format kFormats[] = {
    {"<|im_start|>", "", "\n", "<|im_end|>", "\n"},                          // ChatML
    {"<|start_header_id|>", "<|end_header_id|>", "\n\n", "<|eot_id|>", ""},  // Llama 3
};

}  // namespace

Chat chat_for(const std::string& chat_template, const std::string& system, const std::string& user) {
  const auto* format = std::ranges::find_if(kFormats, [&](const Format& each) {
    return chat_template.find(each.open) != std::string::npos && chat_template.find(each.end) != std::string::npos;
  });
  if (format == std::end(kFormats)) {
    throw sinter::Error(
        sinter::ErrorCode::kUnsupported,
        "the model's chat template is neither ChatML nor Llama 3's; with --raw, it continues the prompt");
  }
  Chat chat{.end = std::string(format->end)};
  const auto mark = [&](std::initializer_list<std::string_view> pieces) {
    for (const std::string_view piece : pieces) {
      if (!piece.empty()) chat.prompt.push_back({std::string(piece), true});
    }
  };
  const auto turn = [&](std::string_view role, const std::string& message) {
    mark({format->open, role, format->close, format->gap});
    chat.prompt.push_back({message});
    mark({format->end, format->after});
  };
  if (!system.empty()) turn("system", system);
  turn("user", user);
  mark({format->open, "assistant", format->close, format->gap});
  return chat;
}

}  // namespace generate
