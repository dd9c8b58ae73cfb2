// What the command line says.
#pragma once

#include <string>
#include <vector>

namespace sinter::cli {

/// The options of all the commands that take a model. Each command sets only its own.
struct Options {
  std::string model;
  /// Empty for the default device.
  std::string device;
  /// The weights that a saved program left out, as `load_safetensors` takes them.
  std::string weights;

  /// As they were typed: "NAME=FILE.npy", "NAME=1,128" and "batch_size=8".
  std::vector<std::string> inputs;
  std::vector<std::string> shapes;
  std::vector<std::string> dims;

  std::string output_dir = ".";
  /// Empty for standard output.
  std::string output;
  std::string format = "text";
  bool measure = false;
  bool json = false;
  double seconds = 1;
};

}  // namespace sinter::cli
