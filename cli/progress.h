// What the command says on standard error while it works.
#pragma once

#include <string>
#include <string_view>
#include <thread>

namespace sinter::cli {

/// Writes "sinter: " and the text as one line.
void note(std::string_view text);

/// While it lives, it names an activity that is taking long, and repeats that with the time so far.
class Progress {
 public:
  /// As in "compiling".
  explicit Progress(std::string activity);

 private:
  std::jthread reporter_;
};

}  // namespace sinter::cli
