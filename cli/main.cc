// The `sinter` command's grammar and help.
#include <exception>
#include <iostream>
#include <new>
#include <stdexcept>
#include <string>
#include <string_view>

#include "CLI/CLI.hpp"
#include "cli/commands.h"
#include "cli/printable.h"
#include "sinter/version.h"

namespace sinter::cli {
namespace {

constexpr int kFailed = 1;
constexpr int kBadUsage = 2;
constexpr double kLongestBenchSeconds = 3600;

constexpr const char* kExamples = R"(MODEL is an ONNX file or a saved program. `sinter COMMAND --help` says more.

Examples:
  sinter bench model.onnx --dim batch_size=8
  sinter run model.onnx --input pixels=cat.npy --output-dir out
  sinter explain model.onnx --format html -o plan.html
  sinter compile model.onnx --shape pixels=1,3,224,224 -o model.sinter)";

constexpr const char* kMadeUpInputs =
    "Inputs without a file are made up: floats are random normals, and the others are ones.\n"
    "A dynamic axis is 1 unless --dim, --shape or a file sets it.\n\nExamples:\n";

// It takes one value each time that it is given, so that it never swallows MODEL.
void add_list(CLI::App& command, const char* name, std::vector<std::string>& values, const char* form,
              const char* help) {
  command.add_option(name, values, help)->type_name(form)->allow_extra_args(false);
}

CLI::App& add_model_command(CLI::App& app, const char* name, const char* help, Options& options,
                            void (*action)(const Options&)) {
  CLI::App& command = *app.add_subcommand(name, help);
  command.add_option("MODEL", options.model, "An ONNX file or a saved program")->required()->type_name("");
  add_list(command, "-i,--input", options.inputs, "NAME=FILE.npy", "The value of an input; repeat it for each");
  command.add_option("-d,--device", options.device, "cpu, cuda, vulkan:1 and so on; see `sinter devices`")
      ->type_name("DEVICE");
  if (action != compile_model) {
    command
        .add_option("--weights", options.weights,
                    "The weights that a program left out: safetensors, their index or a folder")
        ->type_name("PATH");
  }
  command.callback([&options, action] { action(options); });
  return command;
}

void allow_made_up_inputs(CLI::App& command, Options& options, const char* examples) {
  add_list(command, "--shape", options.shapes, "NAME=1,128", "The shape of an input that has no file");
  add_list(command, "--dim", options.dims, "AXIS=8", "The extent of a named dynamic axis, in every input");
  command.footer(std::string(kMadeUpInputs) + examples);
}

void add_model_commands(CLI::App& app, Options& options) {
  CLI::App& run = add_model_command(app, "run", "Run a model on .npy files", options, run_model);
  run.add_option("-o,--output-dir", options.output_dir, "The folder that receives NAME.npy for each output")
      ->type_name("DIR")
      ->capture_default_str();
  run.footer("Example:\n  sinter run bert.onnx --input input_ids=ids.npy --input attention_mask=mask.npy -o out");

  CLI::App& explain = add_model_command(app, "explain", "Show how a model is fused, and why", options, explain_model);
  explain.add_option("-f,--format", options.format, "text, json, html or dot; json and html include the code")
      ->check(CLI::IsMember({"text", "json", "html", "dot"}).description(""))
      ->type_name("FORMAT")
      ->capture_default_str();
  explain.add_option("-o,--output", options.output, "Write it here, and not to standard output")->type_name("FILE");
  explain.add_flag("--measure", options.measure, "Compile the plan and time each segment");
  allow_made_up_inputs(explain, options,
                       "  sinter explain bert.onnx --shape input_ids=1,128\n"
                       "  sinter explain bert.onnx --measure --format html -o plan.html");

  CLI::App& bench = add_model_command(app, "bench", "Time a model's first call and later ones", options, bench_model);
  bench.add_option("--seconds", options.seconds, "How long to go on calling it")
      ->check(CLI::Range(0.0, kLongestBenchSeconds).description(""))
      ->capture_default_str();
  bench.add_flag("--json", options.json, "Print one line of JSON, with the keys us, first_s and kernels");
  allow_made_up_inputs(bench, options, "  sinter bench bert.onnx --dim batch_size=8 --dim sequence_length=128");

  CLI::App& compile = add_model_command(app, "compile", "Save an ONNX model as a program, for one set of shapes",
                                        options, compile_model);
  compile.add_option("-o,--output", options.output, "The program's file")->required()->type_name("FILE");
  allow_made_up_inputs(compile, options, "  sinter compile bert.onnx --shape input_ids=1,128 -o bert.sinter");
}

void add_machine_commands(CLI::App& app) {
  app.add_subcommand("devices", "List this machine's devices")->callback(list_devices);
  CLI::App& cache = *app.add_subcommand("cache", "Look at the plans and kernels that are kept on disk, or remove them");
  cache.require_subcommand(1)->footer("SINTER_CACHE_DIR sets the folder.");
  cache.add_subcommand("info", "Show the folder and what it holds")->callback(show_cache);
  cache.add_subcommand("clear", "Remove Sinter's entries, and leave any other files")->callback(clear_cache);
}

// The library ends a message with the line that recorded the op, which here is never the user's.
std::string_view without_source_line(std::string_view message) {
  const std::size_t last = message.find_last_not_of("0123456789");
  const bool ends_with_line = last != std::string_view::npos && last + 1 < message.size() && message[last] == ':';
  return ends_with_line ? message.substr(0, message.rfind("; at ")) : message;
}

int dispatch(int argc, char** argv) {
  CLI::App app("Runs, times, explains and compiles tensor models.", "sinter");
  app.set_version_flag("--version", "sinter " + std::string(version()));
  app.require_subcommand(0, 1)->footer(kExamples);
  Options options;
  add_model_commands(app, options);
  add_machine_commands(app);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    std::cerr << "sinter: error: " << printable(error.what()) << "\nRun with --help for more information.\n";
    return kBadUsage;
  }
  if (app.get_subcommands().empty()) {
    std::cerr << app.help();
    return kBadUsage;
  }
  if (!std::cout.flush()) throw std::runtime_error("cannot write to standard output");
  return 0;
}

}  // namespace
}  // namespace sinter::cli

int main(int argc, char** argv) {
  try {
    return sinter::cli::dispatch(argc, argv);
  } catch (const std::bad_alloc&) {
    std::cerr << "sinter: error: the host is out of memory\n";
  } catch (const std::exception& error) {
    std::cerr << "sinter: error: " << sinter::cli::printable_lines(sinter::cli::without_source_line(error.what()))
              << '\n';
  }
  return sinter::cli::kFailed;
}
