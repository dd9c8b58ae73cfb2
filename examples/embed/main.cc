// embed: sentences in, cosine similarities out, with sentence-transformers/all-MiniLM-L6-v2.
#include <unistd.h>

#include <algorithm>
#include <iomanip>
#include <iostream>
#include <stdexcept>
#include <string>
#include <vector>

#include "CLI/CLI.hpp"
#include "examples/common/options.h"
#include "examples/common/text.h"
#include "examples/embed/encoder.h"
#include "sinter/safetensors.h"
#include "sinter/sinter.h"

namespace {

namespace st = sinter;
using Sentences = std::vector<std::string>;

constexpr std::size_t kMaxMatrixSize = 10;   // A larger matrix does not fit a terminal.
constexpr std::int64_t kRowsPerBlock = 512;  // Keeps the similarities of a long file from growing as its square.

struct Options {
  Sentences sentences;
  std::vector<std::string> files;
  std::string model = embed::default_model_folder();
  st::DType dtype = st::f32;
  std::string output;
  int batch_size = embed::kDefaultBatchSize;
  bool explain = false;
};

Sentences gather_sentences(const Options& options) {
  Sentences sentences = options.sentences;
  const bool has_source = !sentences.empty() || !options.files.empty();
  for (const std::string& file : has_source ? options.files : std::vector<std::string>{"-"}) {
    const std::string text = file == "-" ? common::read_text(std::cin, "standard input") : common::read_text(file);
    for (const std::string& sentence : common::split_sentences(text)) sentences.push_back(sentence);
  }
  if (sentences.empty()) throw std::invalid_argument("there are no sentences in the input; see --help");
  return sentences;
}

// A sentence on one line, with nothing in it that a terminal would obey.
std::string printable(std::string sentence) {
  std::ranges::replace_if(sentence, [](unsigned char c) { return c < ' '; }, ' ');
  return sentence;
}

void print_matrix(const Sentences& sentences, const st::Tensor& embeddings) {
  const std::vector<float> cosines = st::linear(embeddings, embeddings).to_vector<float>();
  std::cout << "  ";
  for (std::size_t column = 0; column < sentences.size(); ++column) std::cout << std::setw(7) << column + 1;
  for (std::size_t row = 0; row < sentences.size(); ++row) {
    std::cout << '\n' << std::setw(2) << row + 1;
    for (std::size_t column = 0; column < sentences.size(); ++column) {
      std::cout << std::setw(7) << cosines[row * sentences.size() + column];
    }
    std::cout << "  " << printable(sentences[row]);
  }
  std::cout << '\n';
}

void print_nearest(const Sentences& sentences, const st::Tensor& embeddings) {
  const st::Tensor numbers = st::arange(std::ssize(sentences));
  std::cout << "number\tnearest\tcosine\tsentence\n";
  for (std::int64_t first = 0; first < std::ssize(sentences); first += kRowsPerBlock) {
    const auto block = [&](const st::Tensor& x) { return st::slice(x, 0, first, first + kRowsPerBlock); };
    const st::Tensor is_other = st::expand_dims(block(numbers), 1) != numbers;
    const st::Tensor cosines = st::where(is_other, st::linear(block(embeddings), embeddings), -2);
    const st::Tensor nearest = st::argmax(cosines, 1);
    const st::Tensor best = st::max(cosines, 1);
    st::eval({nearest, best});
    const std::vector<std::int64_t> neighbours = nearest.to_vector<std::int64_t>();
    for (std::size_t i = 0; const float cosine : best.to_vector<float>()) {
      std::cout << first + i + 1 << '\t' << neighbours[i] + 1 << '\t' << cosine << '\t'
                << printable(sentences[first + i]) << '\n';
      ++i;
    }
  }
}

void run(const Options& options) {
  const Sentences sentences = gather_sentences(options);
  const embed::Encoder encoder(options.model, options.dtype);

  std::vector<embed::Tokens> tokens;
  for (const std::string& sentence : sentences) tokens.push_back(encoder.tokenizer().encode(sentence));
  const std::size_t limit = encoder.tokenizer().max_length();
  if (const auto count = std::ranges::count(tokens, limit, &embed::Tokens::size)) {
    std::cerr << "embed: " << count << " of the sentences reached the limit of " << limit
              << " tokens, and were read no further\n";
  }
  const auto batch_size = static_cast<std::size_t>(options.batch_size);
  if (options.explain) {
    std::cout << st::explain(encoder.record(std::span(tokens).first(std::min(tokens.size(), batch_size)))) << '\n';
  }

  const st::Tensor embeddings = encoder.embed(tokens, batch_size);
  std::cout << std::fixed << std::setprecision(3);
  (sentences.size() <= kMaxMatrixSize ? print_matrix : print_nearest)(sentences, embeddings);
  if (!options.output.empty()) st::save_safetensors(options.output, {{"embeddings", embeddings}});
  if (!std::cout.flush()) throw std::runtime_error("cannot write to standard output");
}

}  // namespace

int main(int argc, char** argv) try {
  Options options;
  CLI::App app(
      "Embeds sentences with all-MiniLM-L6-v2 and prints their cosine similarities:\n"
      "a matrix for up to 10 sentences, and for more, the nearest to each.",
      "embed");
  app.add_option("sentences", options.sentences, "Each in quotes. With none and no --file, standard input is read");
  app.add_option("-f,--file", options.files, "A text file with a sentence on each line; - for standard input")
      ->type_name("FILE")
      ->allow_extra_args(false);
  app.add_option("-m,--model", options.model,
                 "A BERT model's folder; by default, the one that scripts/fetch-model fills")
      ->type_name("FOLDER");
  common::add_device_option(app);
  common::add_dtype_option(app, options.dtype, "The model's precision");
  app.add_option("-b,--batch-size", options.batch_size, "Sentences to a batch")
      ->check(CLI::Range(1, 65536))
      ->capture_default_str();
  app.add_option("-o,--output", options.output, "Also write a safetensors file, with a row of \"embeddings\" for each")
      ->type_name("FILE");
  app.add_flag("--explain", options.explain, "Print the plan for one batch");
  app.footer("Example: embed \"A cat sleeps on the sofa.\" \"The kitten is having a nap.\" \"Rates rose again.\"");
  CLI11_PARSE(app, argc, argv);
  if (options.sentences.empty() && options.files.empty() && isatty(STDIN_FILENO) != 0) {
    std::cerr << "Type a sentence on each line, then Ctrl-D.\n";
  }
  run(options);
} catch (const std::exception& error) {
  std::cerr << "embed: " << error.what() << '\n';
  return 1;
}
