// Small ONNX models, with ops of every family.
#pragma once

#include <map>
#include <string>

namespace sinter::onnx {

/// The files, by name.
std::map<std::string, std::string> sample_models();

}  // namespace sinter::onnx
