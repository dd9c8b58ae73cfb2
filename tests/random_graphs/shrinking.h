// Making a failing program smaller.
#pragma once

#include <functional>

#include "tests/random_graphs/program.h"

namespace sinter::test {

/// A program for which `fails` still holds, and from which no one step, output, mode or large extent can be taken.
/// `fails` is only asked of programs that can be recorded.
RandomProgram shrink(RandomProgram program, const std::function<bool(const RandomProgram&)>& fails);

}  // namespace sinter::test
