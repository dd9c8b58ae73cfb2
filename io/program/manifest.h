// The manifest of a saved program, as the structs that flatc makes of `manifest.fbs`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "manifest_generated.h"
#include "sinter/call.h"
#include "sinter/graph.h"
#include "sinter/operation.h"

namespace sinter::manifest {

/// The manifest as a FlatBuffer.
Bytes encode(const ManifestT& manifest);
/// Undoes that. Throws `kBadFile` unless every name, index and shape is valid and every graph is well formed. Whatever
/// else takes a manifest relies on this.
ManifestT decode(const Bytes& bytes);

/// A type as it is saved, and back again. Throws `kBadFile` for one that no tensor has.
std::unique_ptr<TypeT> save_type(const TensorType& type);
TensorType type_of(const TypeT& type);
/// As in "f32(2, 3)".
std::string type_text(const TensorType& type);
std::uint64_t bytes_of(const TensorType& type);

/// What is wrong with the names of the inputs and outputs, as a clause; empty if nothing is.
std::string problem_with_names(const FunctionT& function);

/// The sizes of the weights that are stored in the file, in order.
std::vector<std::uint64_t> stored_weight_bytes(const ManifestT& manifest);

/// One of a function's graphs. Slots are numbered in the order of the nodes, and each output comes once, in the order
/// of the function's.
sinter::Graph graph_of(const FunctionT& function, std::size_t index);

}  // namespace sinter::manifest
