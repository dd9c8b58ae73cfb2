#include "cli/assignments.h"

#include <algorithm>
#include <charconv>
#include <set>
#include <stdexcept>

#include "cli/printable.h"

namespace sinter::cli {
namespace {

/// One of the options, and the names that it may set.
struct Grammar {
  std::string option;
  std::string form;
  std::string noun;
  const std::set<std::string>& names;
  const std::vector<Signature>& signatures;

  [[nodiscard]] std::map<std::string, std::string> split(const std::vector<std::string>& arguments) const {
    std::map<std::string, std::string> values;
    for (const std::string& argument : arguments) {
      const std::size_t end = end_of_name(argument);
      const std::string name = argument.substr(0, end);
      if (!values.emplace(name, argument.substr(end + 1)).second) {
        throw std::runtime_error(option + " sets " + in_quotes(name) + " twice");
      }
    }
    return values;
  }

  // Values may hold "=" too, so the longest name that the model has is taken.
  [[nodiscard]] std::size_t end_of_name(const std::string& argument) const {
    for (std::size_t end = argument.size(); end-- > 0;) {
      if (argument[end] == '=' && names.contains(argument.substr(0, end))) return end;
    }
    const std::size_t end = argument.rfind('=');
    const std::string problem = end == std::string::npos
                                    ? option + " takes " + form + ", not " + in_quotes(argument)
                                    : option + ": there is no " + noun + " " + in_quotes(argument.substr(0, end));
    throw std::runtime_error(problem + "; " + expected_text(signatures));
  }
};

std::int64_t parse_extent(const std::string& text, const std::string& where) {
  std::int64_t extent = 0;
  const char* last = text.data() + text.size();
  const auto [end, error] = std::from_chars(text.data(), last, extent);
  if (error == std::errc() && end == last && extent >= 0) return extent;
  throw std::runtime_error(where + ": " + in_quotes(text) + " is not an extent, which is a whole number from 0");
}

// The empty text is the shape of a scalar.
Shape parse_shape(const std::string& text, const std::string& where) {
  Shape shape;
  for (std::size_t start = 0; !text.empty() && start <= text.size();) {
    const std::size_t end = std::min(text.find(',', start), text.size());
    shape.push_back(parse_extent(text.substr(start, end - start), where));
    start = end + 1;
  }
  return shape;
}

}  // namespace

Assignments parse_assignments(const Options& options, const std::vector<Signature>& signatures) {
  std::set<std::string> inputs;
  std::set<std::string> axes;
  for (const Signature& signature : signatures) {
    for (const Port& port : signature.inputs) {
      inputs.insert(port.name);
      for (const onnx::Dimension& axis : port.shape.value_or(std::vector<onnx::Dimension>())) {
        if (!axis.extent && !axis.name.empty()) axes.insert(axis.name);
      }
    }
  }
  const Grammar file{"--input", "NAME=FILE.npy", "input", inputs, signatures};
  const Grammar shape{"--shape", "NAME=1,128", "input", inputs, signatures};
  const Grammar dim{"--dim", "AXIS=8", "dynamic axis", axes, signatures};

  Assignments assignments{.files = file.split(options.inputs)};
  for (const auto& [name, text] : shape.split(options.shapes)) {
    if (assignments.files.contains(name)) throw std::runtime_error(in_quotes(name) + " has both --input and --shape");
    assignments.shapes[name] = parse_shape(text, "--shape " + printable(name));
  }
  for (const auto& [name, text] : dim.split(options.dims)) {
    assignments.dims[name] = parse_extent(text, "--dim " + printable(name));
  }
  return assignments;
}

}  // namespace sinter::cli
