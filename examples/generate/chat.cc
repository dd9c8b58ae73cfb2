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

// The first system turn that is all in one piece of literal text.
std::string default_system(std::string chat_template, const Format& format) {
  for (std::size_t at = 0; (at = chat_template.find("\\n", at)) != std::string::npos;)
    chat_template.replace(at, 2, "\n");
  const std::string head = std::string(format.open).append("system").append(format.close).append(format.gap);
  for (std::size_t at = 0; (at = chat_template.find(head, at)) != std::string::npos;) {
    at += head.size();
    const std::size_t end = chat_template.find(format.end, at);
    if (end < chat_template.find_first_of("'\"{}\\", at)) return chat_template.substr(at, end - at);
  }
  return {};
}

}  // namespace

Chat chat_for(const std::string& chat_template, const std::optional<std::string>& system, const std::string& user) {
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
  const std::string instructions = system ? *system : default_system(chat_template, *format);
  if (!instructions.empty()) turn("system", instructions);
  turn("user", user);
  mark({format->open, "assistant", format->close, format->gap});
  return chat;
}

}  // namespace generate
