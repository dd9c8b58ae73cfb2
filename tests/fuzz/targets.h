// The parsers, behind the entry that libFuzzer calls. SINTER_FUZZ_TARGET chooses one of safetensors, npy, gguf, plan,
// program and onnx.
#pragma once

#include <string>
#include <string_view>

namespace sinter::fuzz {

/// The message of the `Error` that the parser refuses the input with; empty if it takes it. Any other failure is a
/// finding, and ends the process.
std::string refusal_of(std::string_view input) noexcept;

}  // namespace sinter::fuzz
