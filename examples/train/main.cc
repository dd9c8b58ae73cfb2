// train: a small transformer learns to continue a text, and can be stopped and resumed at any step.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <iostream>
#include <stdexcept>
#include <string>
#include <tuple>
#include <utility>

#include "CLI/CLI.hpp"
#include "examples/common/options.h"
#include "examples/train/checkpoint.h"
#include "examples/train/corpus.h"
#include "sinter/sinter.h"

namespace {

namespace st = sinter;
using Clock = std::chrono::steady_clock;
using train::Checkpoint;
using train::Gpt;

// Adam's first estimates of the gradients' size are poor, so the learning rate rises over this many steps.
constexpr double kWarmUpSteps = 20;
constexpr auto kSaveInterval = std::chrono::minutes(1);

struct Options {
  std::string text = SINTER_SOURCE_DIR "/docs";
  std::string checkpoint = "train.safetensors";
  st::DType dtype = st::f32;
  train::GptConfig config = {.vocabulary = train::kByteValues, .context = 64, .width = 96, .heads = 4, .layers = 2};
  std::uint64_t seed = 0;
  std::int64_t steps = 500;
  std::int64_t batch = 16;
  std::int64_t report_every = 25;
  std::int64_t sample = 200;
  double rate = 1e-3;
};

volatile std::sig_atomic_t interrupted = 0;

// The parameters stay in f32, which small updates need, and the passes run in `dtype`.
auto step(Gpt model, st::AdamWState optimizer, const st::Tensor& ids, const st::Tensor& rate, st::DType dtype) {
  const auto loss = [&](Gpt narrow) {
    st::for_each_tensor(narrow, [&](st::Tensor& tensor) { tensor = st::astype(tensor, dtype); });
    return train::loss(narrow, ids);
  };
  auto [value, gradients] = st::value_and_grad(loss)(model);
  st::adamw_step(model, std::move(gradients), optimizer, rate);
  return std::tuple(std::move(model), std::move(optimizer), std::move(value));
}

// Trains until `options.steps` have been taken in all, or until a signal. It saves only a model that is finite.
void learn(Checkpoint& run, const std::string& text, const Options& options) {
  const auto compiled = st::compile(&step);
  Clock::time_point saved = Clock::now();
  Clock::time_point reported = saved;
  st::Tensor total = st::zeros({});
  std::int64_t unreported = 0;
  for (auto taken = run.optimizer.steps.item<std::int64_t>(); taken < options.steps;) {
    const st::Tensor ids = train::draw_batch(text, options.batch, run.config.context + 1, run.seed, taken++);
    const st::Tensor rate = st::full({}, options.rate * std::min(1.0, static_cast<double>(taken) / kWarmUpSteps));
    st::Tensor loss;
    std::tie(run.model, run.optimizer, loss) =
        compiled(std::move(run.model), std::move(run.optimizer), ids, rate, options.dtype);
    total = total + loss;
    st::eval(total);
    ++unreported;
    const bool stops = interrupted != 0;
    if (taken % options.report_every != 0 && taken != options.steps && !stops) continue;

    const double mean = std::exchange(total, st::zeros({})).item<double>() / static_cast<double>(unreported);
    const Clock::time_point now = Clock::now();
    const double pace = std::chrono::duration<double>(now - std::exchange(reported, now)).count() /
                        static_cast<double>(std::exchange(unreported, 0));
    std::printf("step %5ld of %ld  loss %.4f  %7.1f ms a step  %.0f s left\n", taken, options.steps, mean, pace * 1e3,
                pace * static_cast<double>(options.steps - taken));
    std::cout.flush();
    const bool saves = stops || taken == options.steps || now - saved > kSaveInterval;
    if (!std::isfinite(mean) || (saves && !std::isfinite(train::loss(run.model, ids).item<double>()))) {
      throw std::runtime_error("the loss is not finite, so the checkpoint is left as it was; try a lower --rate");
    }
    if (saves) {
      train::save(run, options.checkpoint);
      saved = now;
    }
    if (stops) return;
  }
}

// Continues the start of the text, each byte drawn from the model's distribution. Only plain ASCII is shown.
std::string sample(const Checkpoint& run, const std::string& text, std::int64_t length) {
  const auto next = st::compile([&](const st::Tensor& ids) {
    const st::Tensor last = st::slice(train::logits(run.model, ids), 1, -1, {});
    return st::argmax(last - st::log(-st::log(st::random::uniform(last.shape()))));
  });
  st::random::seed(run.seed);
  std::string window = text.substr(0, run.config.context);
  std::string shown;
  while (std::ssize(shown) < length && interrupted == 0) {
    const auto byte = static_cast<char>(next(train::draw_batch(window, 1, run.config.context, 0, 0)).item<int>());
    window = window.substr(1) + byte;
    shown += byte == '\n' || (byte >= ' ' && byte <= '~') ? byte : '?';
  }
  return shown;
}

// A setting that a checkpoint fixes may be given again, but not changed.
Checkpoint resume(const Options& options, const CLI::App& app) {
  Checkpoint run = train::load(options.checkpoint);
  const auto check = [&](const std::string& flag, auto given, auto stored) {
    if (app.count(flag) == 0 || given == stored) return;
    throw std::invalid_argument(options.checkpoint + " was begun with " + flag + " " + std::to_string(stored) +
                                "; name another --checkpoint to begin anew");
  };
  check("--context", options.config.context, run.config.context);
  check("--width", options.config.width, run.config.width);
  check("--heads", options.config.heads, run.config.heads);
  check("--layers", options.config.layers, run.config.layers);
  check("--seed", options.seed, run.seed);
  return run;
}

void run_all(const Options& options, const CLI::App& app) {
  if (!std::isfinite(options.rate) || options.rate <= 0) throw std::invalid_argument("--rate must be above 0");
  const bool resumes = std::filesystem::exists(options.checkpoint);
  if (!resumes && options.config.width % options.config.heads != 0) {
    throw std::invalid_argument("--heads must divide --width");
  }
  const std::string text = train::read_corpus(options.text);
  Checkpoint run = resumes ? resume(options, app) : train::start(options.config, options.seed);
  if (std::ssize(text) <= run.config.context) {
    throw std::invalid_argument(options.text + " has " + std::to_string(text.size()) +
                                " bytes, and needs more than the context of " + std::to_string(run.config.context));
  }
  train::save(run, options.checkpoint);  // A file that cannot be written should not cost a run.

  std::int64_t parameters = 0;
  st::for_each_tensor(run.model, [&](const st::Tensor& tensor) { parameters += tensor.size(); });
  std::cout << parameters << " parameters learn " << text.size() << " bytes on " << st::default_device() << '\n';
  if (resumes) std::cout << "Resuming after step " << run.optimizer.steps.item<std::int64_t>() << '\n';
  for (const int signal : {SIGINT, SIGTERM}) {
    if (std::signal(signal, [](int /*signal*/) { interrupted = 1; }) == SIG_ERR)
      throw std::runtime_error("cannot catch signals");
  }
  learn(run, text, options);
  std::cout << options.checkpoint << " holds step " << run.optimizer.steps.item<std::int64_t>()
            << ". Run again with more --steps to go on.\n";
  if (options.sample > 0 && interrupted == 0) std::cout << '\n' << sample(run, text, options.sample) << '\n';
}

}  // namespace

int main(int argc, char** argv) try {
  Options options;
  CLI::App app("Teaches a small transformer to continue a text. If the checkpoint exists, it resumes.", "train");
  const auto add_count = [&](const char* flag, std::int64_t& count, std::int64_t least, std::int64_t most,
                             const char* help) {
    app.add_option(flag, count, help)->check(CLI::Range(least, most))->capture_default_str();
  };
  constexpr std::int64_t kMany = 1'000'000'000;
  constexpr std::int64_t kLargest = 65536;
  app.add_option("text", options.text, "A file, or a folder of .md and .txt files; Sinter's docs by default")
      ->type_name("PATH");
  app.add_option("-c,--checkpoint", options.checkpoint, "The safetensors file to save to and resume from")
      ->type_name("FILE")
      ->capture_default_str();
  add_count("-n,--steps", options.steps, 0, kMany, "The step to stop at, counting those of earlier runs");
  add_count("-b,--batch-size", options.batch, 1, kLargest, "Stretches of text in a step");
  app.add_option("--rate", options.rate, "The learning rate")->capture_default_str();
  common::add_device_option(app);
  common::add_dtype_option(app, options.dtype, "The precision of the passes", {st::f32, st::bf16});
  add_count("--report-every", options.report_every, 1, kMany, "Print the mean loss of this many steps");
  add_count("--sample", options.sample, 0, kMany, "Bytes to write at the end");
  add_count("--context", options.config.context, 1, kLargest, "Bytes that the model sees");
  add_count("--width", options.config.width, 1, kLargest, "The size of a token's state");
  add_count("--heads", options.config.heads, 1, kLargest, "Heads of attention");
  add_count("--layers", options.config.layers, 1, 256, "Transformer blocks");
  app.add_option("--seed", options.seed, "Decides the first weights and the batches")->capture_default_str();
  app.footer("Ctrl-C saves and stops. Example: train README.md --steps 200");
  CLI11_PARSE(app, argc, argv);
  run_all(options, app);
} catch (const std::exception& error) {
  std::cerr << "train: " << error.what() << '\n';
  return 1;
}
