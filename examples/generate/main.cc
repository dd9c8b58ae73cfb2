// generate: a prompt in, a language model's reply out, a token at a time.
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <iomanip>
#include <iostream>
#include <stdexcept>
#include <string>
#include <vector>

#include "CLI/CLI.hpp"
#include "examples/common/options.h"
#include "examples/common/text.h"
#include "examples/generate/chat.h"
#include "examples/generate/decoder.h"
#include "examples/generate/model.h"

namespace {

namespace st = sinter;
using Clock = std::chrono::steady_clock;
using generate::Token;

struct Options {
  std::optional<std::string> prompt;
  std::string file = "-";
  std::optional<std::string> system;
  std::string model = generate::default_model();
  st::DType dtype = st::f32;
  std::int64_t tokens = 256;
  generate::Sampling sampling;
  std::uint64_t seed = 0;
  bool int8 = false;
  bool raw = false;
  bool ignore_end = false;
};

struct Request {
  std::vector<Token> prompt;
  std::vector<Token> stops;
};

Request make_request(const Options& options, const generate::Tokenizer& tokenizer) {
  const std::string text = options.prompt        ? *options.prompt
                           : options.file == "-" ? common::read_text(std::cin, "standard input")
                                                 : common::read_text(options.file);
  const generate::Vocabulary& vocabulary = tokenizer.vocabulary();
  Request request{.stops = vocabulary.stops};
  std::vector<generate::Part> parts = {{text}};
  if (!options.raw && !vocabulary.chat_template.empty()) {
    generate::Chat chat = generate::chat_for(vocabulary.chat_template, options.system, text);
    parts = std::move(chat.prompt);
    if (const std::optional<Token> end = tokenizer.find(chat.end)) request.stops.push_back(*end);
  } else if (options.system && !options.system->empty()) {
    throw std::invalid_argument("--system needs a model that has a chat template, and no --raw");
  } else if (!options.raw) {
    std::cerr << "The model has no chat template, so it continues the prompt.\n";
  }
  request.prompt = tokenizer.encode(parts);
  if (text.empty() || request.prompt.empty()) throw std::invalid_argument("the prompt is empty; see --help");
  if (options.ignore_end) request.stops.clear();
  return request;
}

// A terminal is given nothing that it would obey.
void show(std::string text) {
  static const bool is_terminal = isatty(STDOUT_FILENO) != 0;
  if (is_terminal) std::erase_if(text, [](unsigned char c) { return c < ' ' && c != '\n' && c != '\t'; });
  if (!(std::cout << text).flush()) throw std::runtime_error("cannot write to standard output");
}

double seconds_since(Clock::time_point start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

void run(const Options& options) {
  const Clock::time_point start = Clock::now();
  st::random::seed(options.seed);
  generate::ModelFiles files = generate::open_model(options.model);
  files.config.int8_activations = options.int8;
  const generate::Tokenizer tokenizer(files.vocabulary);
  const Request request = make_request(options, tokenizer);
  const std::int64_t given = std::ssize(request.prompt);
  const std::int64_t limit = std::min(options.tokens, files.config.context - given);
  if (limit < 1) {
    throw std::invalid_argument("the prompt has " + std::to_string(given) + " tokens, which leaves no room in the " +
                                "model's context of " + std::to_string(files.config.context));
  }

  const generate::Llama network = generate::load_network(files, options.dtype);
  generate::Decoder decoder(network, given + limit, options.sampling);
  decoder.read(request.prompt);
  decoder.prepare();
  st::eval(decoder.next()).wait();
  const double first_seconds = seconds_since(start);

  const Clock::time_point first = Clock::now();
  std::int64_t count = 0;
  bool has_ended = false;
  while (count < limit && !has_ended) {
    const st::Tensor chosen = decoder.next();
    // The device goes on to the next token while the host waits for this one.
    if (++count < limit) decoder.advance();
    const auto token = chosen.item<Token>();
    has_ended = std::ranges::count(request.stops, token) > 0;
    if (!has_ended) show(tokenizer.decode(token));
  }
  const double seconds = seconds_since(first);
  show("\n");

  std::cerr << std::fixed << std::setprecision(2) << "Read " << given << " tokens and wrote " << count
            << (has_ended                ? ""
                : limit < options.tokens ? ", which filled the context"
                                         : ", the limit of --tokens")
            << ". The first took " << first_seconds << " s";
  if (count > 1)
    std::cerr << ", then " << std::setprecision(1) << static_cast<double>(count - 1) / seconds << " tokens/s";
  std::cerr << " on " << st::default_device() << ".\n";
}

}  // namespace

int main(int argc, char** argv) try {
  Options options;
  CLI::App app("Prints a Llama-style model's reply to a prompt, as it is written.", "generate");
  auto* prompt = app.add_option("prompt", options.prompt, "In quotes. With none and no --file, standard input is read");
  app.add_option("-f,--file", options.file, "A text file with the prompt")->type_name("FILE")->excludes(prompt);
  app.add_option("-m,--model", options.model,
                 "A GGUF file or a safetensors folder; by default, the one that scripts/fetch-model smollm2 fills")
      ->type_name("PATH");
  app.add_option("-n,--tokens", options.tokens, "The most tokens to write")
      ->check(CLI::Range(1, INT32_MAX))
      ->capture_default_str();
  auto* top_k = app.add_option("-k,--top-k", options.sampling.top_k, "Draw each token from this many of the likeliest")
                    ->check(CLI::Range(1, INT32_MAX))
                    ->capture_default_str();
  auto* temperature = app.add_option("-t,--temperature", options.sampling.temperature,
                                     "Above 1 flattens their chances, below 1 sharpens them")
                          ->check([](const std::string& text) {
                            return std::isnan(std::strtod(text.c_str(), nullptr)) ? "it is not a number" : "";
                          })
                          ->check(CLI::Range(0.0, 1000.0))
                          ->capture_default_str();
  app.add_option("--seed", options.seed, "For the draws")->capture_default_str();
  app.add_option_function<std::string>(
      "-s,--system", [&](const std::string& text) { options.system = text; },
      "A system message in place of the model's own; \"\" for none");
  app.add_flag("--raw", options.raw, "Continue the prompt, even if the model has a chat template");
  app.add_flag("--ignore-end", options.ignore_end, "Go on after the token that ends the reply");
  common::add_device_option(app);
  common::add_dtype_option(app, options.dtype, "The precision of the activations and the cache");
  app.add_flag("--int8", options.int8, "Round activations to 8 bits for quantized weights, which is faster on a CPU");
  app.footer("Example: generate \"Why is the sky blue?\"");
  CLI11_PARSE(app, argc, argv);
  if (*temperature && !*top_k && options.sampling.temperature > 0) {
    throw std::invalid_argument("a --temperature above 0 needs --top-k");
  }
  if (!options.prompt && options.file == "-" && isatty(STDIN_FILENO) != 0) std::cerr << "Type a prompt, then Ctrl-D.\n";
  run(options);
} catch (const std::exception& error) {
  std::cerr << "generate: " << error.what() << '\n';
  return 1;
}
