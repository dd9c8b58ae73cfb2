// The options of `settings.h` that belong to a thread.
#include <utility>

#include "sinter/settings.h"

namespace sinter {
namespace {

constinit thread_local Numerics thread_numerics;
constinit thread_local bool thread_fuses = true;

}  // namespace

Numerics current_numerics() { return thread_numerics; }

NumericsScope::NumericsScope(Numerics numerics) : previous_(std::exchange(thread_numerics, numerics)) {}

NumericsScope::~NumericsScope() { thread_numerics = previous_; }

bool fusion_enabled() { return thread_fuses; }

FusionScope::FusionScope(bool enabled) : previous_(std::exchange(thread_fuses, enabled)) {}

FusionScope::~FusionScope() { thread_fuses = previous_; }

}  // namespace sinter
