// The commands that take a model.
#include <algorithm>
#include <cerrno>
#include <chrono>
#include <fstream>
#include <iostream>
#include <stdexcept>

#include "cli/commands.h"
#include "cli/inputs.h"
#include "cli/outputs.h"
#include "cli/printable.h"
#include "cli/progress.h"
#include "cli/report.h"
#include "cli/text.h"
#include "sinter/eval.h"

namespace sinter::cli {
namespace {

using Clock = std::chrono::steady_clock;
using Start = std::function<std::vector<Tensor>()>;

// The second and third calls may still record a CUDA graph, or grow the pool.
constexpr int kWarmUpCalls = 2;
constexpr std::size_t kFewestTimedCalls = 5;
constexpr std::size_t kMostTimedCalls = 1'000'000;

double seconds_since(Clock::time_point start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

double time_call(const Start& start) {
  const Clock::time_point begun = Clock::now();
  eval(start()).wait();
  return seconds_since(begun);
}

Timing time_calls(const Start& start, double seconds) {
  Timing timing;
  {
    const Progress progress("compiling");
    timing.first_seconds = time_call(start);
  }
  const Progress progress("timing");
  for (int i = 0; i < kWarmUpCalls; ++i) time_call(start);
  const std::int64_t launched = stats().kernels_launched;
  const Clock::time_point begun = Clock::now();
  std::vector<double> times;
  while (times.size() < kFewestTimedCalls || (times.size() < kMostTimedCalls && seconds_since(begun) < seconds)) {
    times.push_back(time_call(start));
  }
  std::ranges::sort(times);
  timing.median_seconds = times[times.size() / 2];
  timing.least_seconds = times.front();
  timing.calls = std::ssize(times);
  timing.kernels = (stats().kernels_launched - launched) / timing.calls;
  return timing;
}

// The inputs as they were given, and the outputs as they are declared.
Signature signature_of(const Call& call) {
  Signature signature{.outputs = call.signature.outputs};
  for (const Port& port : call.signature.inputs) {
    if (!call.inputs.contains(port.name)) continue;
    signature.inputs.push_back(fixed_port(port.name, port.dtype, call.inputs.at(port.name).shape()));
  }
  return signature;
}

std::string device_text() { return to_string(default_device()) + " (" + properties(default_device()).name + ")"; }

void check_output_is_not_the_model(const Options& options) {
  std::error_code absent;
  if (!std::filesystem::equivalent(options.model, options.output, absent)) return;
  throw std::runtime_error("the output '" + options.output + "' is the model's own file");
}

void write_text(const std::string& path, const std::string& text) {
  std::ofstream file(path, std::ios::binary);
  if (!(file << text << std::flush)) {
    const int cause = errno;
    throw std::runtime_error("cannot write '" + path + "': " + std::generic_category().message(cause));
  }
}

}  // namespace

void run_model(const Options& options) {
  const std::unique_ptr<Model> model = load_model(options);
  const Call call = make_call(*model, options, Absent::kLeftOut);
  std::vector<Tensor> outputs;
  {
    const Progress progress("compiling and running");
    outputs = model->bind(call)();
    eval(outputs).wait();
  }
  write_outputs(options.output_dir, call.signature.outputs, outputs);
}

void explain_model(const Options& options) {
  check_output_is_not_the_model(options);
  const std::unique_ptr<Model> model = load_model(options);
  const Call call = make_call(*model, options, Absent::kMadeUp);
  Report report{.model = std::filesystem::path(options.model).filename(), .signature = signature_of(call)};
  {
    const Progress progress(options.measure ? "compiling and timing" : "planning");
    const bool shows_code = options.format == "json" || options.format == "html";
    report.plan = model->explain(call, {.measure = options.measure, .code = shows_code});
  }
  // They are lines of the importer, and not of anything that the user wrote.
  for (Node& node : report.plan.graph.nodes) node.location = {};
  const std::string text = options.format == "json"   ? json_of(report)
                           : options.format == "html" ? html_of(report)
                           : options.format == "dot"  ? printable_lines(report.plan.graphviz())
                                                      : printable_lines(report.plan.text());
  if (options.output.empty()) {
    std::cout << text;
  } else {
    write_text(options.output, text);
  }
}

void bench_model(const Options& options) {
  const std::unique_ptr<Model> model = load_model(options);
  const Call call = make_call(*model, options, Absent::kMadeUp);
  const Timing timing = time_calls(model->bind(call), options.seconds);
  if (options.json) {
    std::cout << json_of(timing);
    return;
  }
  std::cout << "device      " << printable(device_text()) << '\n';
  for (const Port& port : signature_of(call).inputs) std::cout << "input       " << printable(to_string(port)) << '\n';
  std::cout << "first call  " << duration_text(timing.first_seconds) << '\n'
            << "later calls " << duration_text(timing.median_seconds) << ", the median of " << timing.calls
            << "; the fastest took " << duration_text(timing.least_seconds) << '\n'
            << "kernels     " << timing.kernels << " in each call\n";
}

void compile_model(const Options& options) {
  check_output_is_not_the_model(options);
  const std::unique_ptr<Model> model = load_model(options);
  const Call call = make_call(*model, options, Absent::kMadeUp);
  {
    const Progress progress("compiling");
    model->save(call, options.output);
  }
  const auto bytes = static_cast<std::int64_t>(std::filesystem::file_size(options.output));
  std::cout << printable(options.output + ": " + bytes_text(bytes) + ", for " + device_text()) << '\n';
  for (const Port& port : signature_of(call).inputs) std::cout << "  takes " << printable(to_string(port)) << '\n';
}

}  // namespace sinter::cli
