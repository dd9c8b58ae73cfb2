// Plans as bytes.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>

#include "runtime/plan.h"

namespace sinter {

/// Restores a step's operation through its provider. It gives null if there is no provider of that name and revision.
using Resolver =
    std::function<std::unique_ptr<Operation>(std::string_view provider, std::uint32_t revision, ByteView state)>;

/// The plan as a FlatBuffer of the schema `plan.fbs`.
Bytes save_plan(const Plan& plan);
/// Undoes `save_plan`. Throws `kBadFile` for other bytes or a step that cannot be resolved,
/// `kVersionMismatch` for one that now needs another amount of scratch, and what `resolver` throws.
Plan restore_plan(const Bytes& bytes, const Resolver& resolver);

}  // namespace sinter
