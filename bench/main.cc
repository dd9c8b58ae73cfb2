// sinter-bench: checks and times the workloads on one device, as a table or as the JSON lines that scripts/bench reads.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <exception>
#include <iostream>
#include <iterator>
#include <string>
#include <vector>

#include "CLI/CLI.hpp"
#include "bench/measure.h"
#include "bench/sweep.h"
#include "bench/workloads.h"
#include "nlohmann/json.hpp"
#include "sinter/kernel.h"
#include "sinter/provider.h"
#include "sinter/settings.h"

namespace {

namespace st = sinter;
using bench::Workload;
using Json = nlohmann::json;

constexpr int kSomeFailed = 1;
constexpr int kCannotStart = 2;

struct Options {
  std::vector<std::string> names;
  std::vector<std::string> without;
  std::string device;
  double scale = 1;
  double tune = 0;
  bool list = false;
  bool json = false;
  bool explain = false;
  bool profile = false;
  bool check_only = false;
  bool sweep = false;
  bool layers = false;
  bool quick = false;
  bool compiled = false;
};

std::vector<Workload> choose(const Options& options) {
  std::vector<Workload> all = bench::workloads(options.scale);
  std::vector<std::string> names = options.names;
  if (options.sweep) std::ranges::copy(bench::sweep_names(), std::back_inserter(names));
  if (options.layers) std::ranges::copy(bench::layer_names(), std::back_inserter(names));
  if (names.empty()) return all;
  std::vector<Workload> chosen;
  for (const std::string& name : names) {
    if (name.find(':') != std::string::npos) {
      chosen.push_back(bench::sweep_point(name, options.scale));
      continue;
    }
    const auto found = std::ranges::find(all, name, &Workload::name);
    if (found == all.end()) throw std::invalid_argument("there is no workload '" + name + "'; --list names them");
    chosen.push_back(*found);
  }
  return chosen;
}

Json describe(const Workload& workload) {
  Json record = {{"workload", workload.name}, {"flops", workload.flops}};
  for (const auto& [shape, dtype, scale, mean] : workload.inputs) {
    const std::vector<std::int64_t> extents = shape;
    record["inputs"].push_back({{"shape", extents}, {"dtype", name(dtype)}, {"scale", scale}, {"mean", mean}});
  }
  return record;
}

double rounded(double value, double per_unit) { return std::round(value * per_unit) / per_unit; }

void record_times(Json& record, const std::string& prefix, const bench::Measurement& result) {
  if (result.seconds) record[prefix + "us"] = rounded(*result.seconds * 1e6, 10);
  if (result.device_seconds) record[prefix + "device_us"] = rounded(*result.device_seconds * 1e6, 10);
}

// A failure becomes part of the record, so that it does not stop the other workloads.
Json run(const Workload& workload, const Options& options) {
  Json record = {{"workload", workload.name},
                 {"peer", "sinter"},
                 {"device", to_string(st::default_device())},
                 {"device_name", properties(st::default_device()).name},
                 {"scale", options.scale}};
  if (!options.without.empty()) record["without"] = options.without;
  std::ostream& beside_results = options.json ? std::cerr : std::cout;
  try {
    bench::MeasureOptions how{.timed = !options.check_only, .quick = options.quick, .compiled = options.compiled};
    if (options.tune > 0) {
      record["tune_s"] = options.tune;
      record_times(record, "untuned_", measure(workload, how));
    }
    how.tune_seconds = options.tune;
    how.explanation = options.explain ? &beside_results : nullptr;
    how.profile = options.profile ? &beside_results : nullptr;
    const bench::Measurement result = measure(workload, how);
    record.update({{"least_bytes", result.least_bytes},
                   {"flops", workload.flops},
                   {"first_s", rounded(result.first_seconds, 1e3)},
                   {"kernels", result.kernels},
                   {"peak_bytes", result.peak_bytes},
                   {"worst_error", result.worst_error}});
    record_times(record, "", result);
    if (result.seconds && workload.name == bench::kCopy) {
      record["gb_per_s"] = rounded(static_cast<double>(result.least_bytes) / *result.seconds / 1e9, 10);
    }
  } catch (const st::Error& error) {
    record[error.code() == st::ErrorCode::kOutOfMemory ? "skipped" : "error"] = error.what();
  } catch (const std::exception& error) {
    record["error"] = error.what();
  }
  return record;
}

void print_heading(const Options& options) {
  std::cout << st::default_device() << ": " << properties(st::default_device()).name << ", scale " << options.scale;
  std::printf("\n%-22s %8s %8s %9s", "workload", "kernels", "error", "first ms");
  if (!options.check_only) std::printf(" %11s %11s %8s %9s", "us", "device us", "GB/s", "TFLOP/s");
  if (!options.check_only && options.tune > 0) std::printf(" %11s %7s", "untuned us", "ratio");
  std::printf("\n");
}

void print_row(const Json& record) {
  const auto number = [&](const char* key) { return record.value(key, 0.0); };
  std::printf("%-22s ", record.value("workload", "").c_str());
  if (record.contains("error")) std::printf("FAILED: %s", record.value("error", "").c_str());
  if (record.contains("skipped")) std::printf("skipped: %s", record.value("skipped", "").c_str());
  if (record.contains("kernels")) {
    std::printf("%8.0f %8.1e %9.0f", number("kernels"), number("worst_error"), number("first_s") * 1e3);
  }
  if (const double us = number("us"); us > 0) {
    std::printf(" %11.1f", us);
    if (record.contains("device_us")) {
      std::printf(" %11.1f", number("device_us"));
    } else {
      std::printf(" %11s", "-");
    }
    std::printf(" %8.1f", number("least_bytes") / us / 1e3);
    if (number("flops") > 0) std::printf(" %9.3f", number("flops") / us / 1e6);
    if (const double untuned = number("untuned_us"); untuned > 0) {
      std::printf("%*s %11.1f %7.2f", number("flops") > 0 ? 0 : 10, "", untuned, untuned / us);
    }
  }
  std::cout << '\n' << std::flush;
}

void print_json(const Json& record) {
  std::cout << record.dump(-1, ' ', false, Json::error_handler_t::replace) << '\n' << std::flush;
}

// The library lets an unknown name pass, which here would time the wrong thing.
void remove_bidders(const std::vector<std::string>& names) {
  std::vector<std::string> known = st::provider_names();
  const auto is_known = [&](const std::string& name) { return std::ranges::find(known, name) != known.end(); };
  for (const auto& kernel : st::registered_kernels()) {
    if (!is_known(kernel->name)) known.push_back(kernel->name);
  }
  for (const std::string& name : names) {
    if (!is_known(name)) {
      throw std::invalid_argument("there is no provider or kernel '" + name + "'; choose from " +
                                  CLI::detail::join(known, ", "));
    }
    st::remove_provider(name);
    st::remove_kernels(name);
  }
}

int run_all(const Options& options) {
  const std::vector<Workload> chosen = choose(options);
  if (options.list) {
    for (const Workload& each : chosen) std::cout << (options.json ? describe(each).dump() : each.name) << '\n';
    return 0;
  }
  remove_bidders(options.without);
  st::set_default_device(options.device.empty() ? st::default_device() : st::Device::parse(options.device));
  st::set_tuning({});
  if (options.tune > 0) st::set_cache_dir("");  // A tuned plan on disk would serve this or a later untuned run.
  if (!options.json) print_heading(options);
  int status = 0;
  for (const Workload& workload : chosen) {
    const Json record = run(workload, options);
    (options.json ? print_json : print_row)(record);
    if (record.contains("error")) status = kSomeFailed;
  }
  return status;
}

}  // namespace

int main(int argc, char** argv) try {
  Options options;
  CLI::App app("Checks each workload's output on the host, then times it. scripts/bench adds the peers.",
               "sinter-bench");
  app.add_option("workloads", options.names,
                 "The workloads to run, all by default; or points such as softmax:bf16:4097");
  app.add_option("-d,--device", options.device, "cpu, cuda[:N] or vulkan[:N]; Sinter's default device otherwise");
  app.add_option("-s,--scale", options.scale, "Multiplies the work, which is sized for a large GPU; try 0.01 on a CPU");
  app.add_option("--without", options.without,
                 "Remove a provider or a kernel, such as nhwc_relayout or cublaslt; may be repeated")
      ->type_name("PROVIDER")
      ->allow_extra_args(false);
  app.add_option("--tune", options.tune, "Run each workload untuned, then tuned within this budget, with no disk cache")
      ->type_name("SECONDS");
  app.add_flag("-l,--list", options.list, "Print the workloads' names, and with --json their inputs");
  app.add_flag("--json", options.json, "Print a JSON line for each workload in place of the table");
  app.add_flag("--explain", options.explain, "Print each plan; with --json, to standard error");
  app.add_flag("--profile", options.profile, "Print the time that each kind of step takes, likewise");
  app.add_flag("--check", options.check_only, "Check the outputs, and time only the first call");
  app.add_flag("--sweep", options.sweep, "Run softmax and layer_norm at row lengths from 8 to 262,144");
  app.add_flag("--layers", options.layers, "Run the bf16 matmuls of 20 layers of real models");
  app.add_flag("--quick", options.quick, "Warm up for 80 ms, not 500, and time batches of 20 ms, not 30");
  app.add_flag("--compiled", options.compiled, "Call each workload through sinter::compile");
  app.footer("The exit status is 1 if a workload failed. One that does not fit in the device's memory is skipped.");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kCannotStart;
  }
  constexpr double kMaxScale = 64;  // No device holds more, and the counts of arithmetic stay within 64 bits.
  if (std::isnan(options.scale) || options.scale <= 0 || options.scale > kMaxScale) {
    throw std::invalid_argument("--scale must be above 0 and at most 64");
  }
  if (std::isnan(options.tune) || options.tune < 0) throw std::invalid_argument("--tune must be 0 or more seconds");
  return run_all(options);
} catch (const std::exception& error) {
  std::cerr << "sinter-bench: " << error.what() << '\n';
  return kCannotStart;
}
