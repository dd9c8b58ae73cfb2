// The markup with which a chat model expects a question.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "examples/generate/tokenizer.h"

namespace generate {

struct Chat {
  std::vector<Part> prompt;
  /// The spelling of the token that ends a turn.
  std::string end;
};

/// A message from the user, after one from the system unless that is empty. By default that is the system message that
/// the template spells out, if any. The template is not run: its markers tell which of the known formats it is. Throws
/// `kUnsupported` for any other.
Chat chat_for(const std::string& chat_template, const std::optional<std::string>& system, const std::string& user);

}  // namespace generate
