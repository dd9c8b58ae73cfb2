// classify: photos in, their likeliest ImageNet classes out, with ResNet-18 or ResNet-50.
#include <iomanip>
#include <iostream>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "CLI/CLI.hpp"
#include "examples/classify/classifier.h"
#include "examples/common/options.h"
#include "sinter/sinter.h"

namespace {

namespace st = sinter;

struct Options {
  std::vector<std::string> photos;
  std::string model = "resnet50";
  st::DType dtype = st::f32;
  int top = 5;
  bool explain = false;
};

void report(const std::exception& error) { std::cerr << "classify: " << error.what() << '\n'; }

std::optional<classify::Image> read_or_report(const std::string& photo) try {
  return classify::read_image(photo);
} catch (const st::Error& error) {
  report(error);
  return std::nullopt;
}

// A photo that cannot be read does not stop the others. Returns whether all were read.
bool run(const Options& options) {
  const classify::Classifier classifier(classify::model_folder(options.model), options.dtype);
  if (classifier.settings().labels.empty()) {
    std::cerr << "classify: the model's folder has no labels.json, so the classes go by their numbers\n";
  }
  std::size_t classified = 0;
  for (const std::string& photo : options.photos) {
    const std::optional<classify::Image> image = read_or_report(photo);
    if (!image) continue;
    const st::Tensor input = classifier.normalize(resize_and_crop(*image, classifier.settings().framing));
    st::eval(input);
    const st::Tensor logits = classifier.logits(input);
    if (options.explain && classified == 0) std::cout << st::explain(logits) << '\n';
    const std::vector<classify::Guess> guesses = classifier.best_guesses(logits, options.top);

    if (options.photos.size() > 1) std::cout << (classified == 0 ? "" : "\n") << photo << '\n';
    for (const auto& [label, probability] : guesses) {
      std::cout << std::fixed << std::setprecision(2) << std::setw(6) << 100 * probability << "%  " << label << '\n';
    }
    if (!std::cout.flush()) throw std::runtime_error("cannot write to standard output");
    ++classified;
  }
  return classified == options.photos.size();
}

}  // namespace

int main(int argc, char** argv) try {
  Options options;
  CLI::App app("Prints the likeliest ImageNet classes of each photo, by ResNet-50 or ResNet-18.", "classify");
  app.add_option("photos", options.photos, "JPEG or PNG files")->type_name("FILE")->required();
  app.add_option("-m,--model", options.model, "resnet18 or resnet50, as scripts/fetch-model left it; or a folder")
      ->type_name("MODEL")
      ->capture_default_str();
  app.add_option("-k,--top", options.top, "How many classes to print")
      ->check(CLI::Range(1, 1000000))
      ->capture_default_str();
  common::add_device_option(app);
  common::add_dtype_option(app, options.dtype, "The network's precision");
  app.add_flag("--explain", options.explain, "Print the network's plan");
  app.footer("Example: scripts/fetch-model resnet50 && classify tests/examples/data/cat.jpg");
  CLI11_PARSE(app, argc, argv);
  return run(options) ? 0 : 1;
} catch (const std::exception& error) {
  report(error);
  return 1;
}
