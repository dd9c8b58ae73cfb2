// A user's program, for the tests of saved programs that need a process of their own: ACTION FILE [SETTING...]
#include <algorithm>
#include <bit>
#include <cmath>
#include <iostream>
#include <string_view>

#include "bench/host_processes.h"
#include "examples/classify/resnet.h"
#include "sinter/sinter.h"
#include "tests/support/write_faults.h"

namespace st = sinter;

namespace {

// It wins every `abs`, and generates its kernels as the built-in providers do.
class AbsProvider final : public st::Provider {
 public:
  AbsProvider(std::string name, std::uint32_t revision) : name_(std::move(name)), revision_(revision) {}

  [[nodiscard]] std::string name() const override { return name_; }
  [[nodiscard]] std::uint32_t revision() const override { return revision_; }
  [[nodiscard]] std::unique_ptr<st::Fuser> make_fuser(const st::DeviceProperties& device) const override {
    return std::make_unique<AbsFuser>(device);
  }
  [[nodiscard]] std::unique_ptr<st::Operation> restore(st::ByteView state) const override {
    std::cout << name_ << " restores; ";
    return st::restore_kernels(state);
  }

 private:
  struct AbsFuser final : st::Fuser {
    explicit AbsFuser(const st::DeviceProperties& properties) : device(properties) {}

    st::Bid bid(const st::Auction& auction, st::NodeId anchor) override {
      if (auction.graph()[anchor].op != st::Op::kAbs) return st::Pass{};
      return st::Offer{.nodes = {anchor}, .outputs = {anchor}, .efficiency = 100};
    }
    std::unique_ptr<st::Operation> build(const st::Graph& graph, const st::Segment& segment) override {
      return st::generate_kernels(graph, segment, device);
    }

    const st::DeviceProperties& device;
  };

  std::string name_;
  std::uint32_t revision_;
};

void register_scale(float factor, const std::function<bool()>& available) {
  const auto run = [factor](const st::KernelCall& call, const st::KernelBuffers& buffers) {
    for (std::int64_t i = 0; i < st::element_count(call.outputs[0].shape); ++i) {
      buffers.outputs[0].as<float>()[i] = factor * buffers.inputs[0].as<float>()[i];
    }
  };
  st::register_kernel({.op = "scale",
                       .name = "by_hand",
                       .backend = "cpu",
                       .dtypes = {st::f32},
                       .code = st::HostCode{run},
                       .available = available});
}

// The same op in x86-64 machine code, which ignores its input and fills the four outputs with `value`.
void register_fill(float value) {
  st::Bytes code;
  const auto emit = [&](std::initializer_list<unsigned> bytes) {
    for (const unsigned byte : bytes) code.push_back(static_cast<std::byte>(byte));
  };
  const auto bits = std::bit_cast<std::uint32_t>(value);
  emit({0x48, 0x8b, 0x07});  // mov rax, [rdi]
  for (unsigned offset = 0; offset < 16; offset += 4) {
    emit({0xc7, 0x40, offset, bits, bits >> 8, bits >> 16, bits >> 24});  // mov dword [rax + offset], bits
  }
  emit({0xc3});  // ret
  const auto launch = [](const st::KernelCall& /*call*/, const st::KernelBuffers& buffers) {
    return st::KernelLaunch{.arguments = st::argument_block(buffers.outputs[0])};
  };
  const st::DeviceCode fill{{.name = "fill", .code = code}, launch};
  st::register_kernel({.op = "scale", .name = "by_hand", .backend = "cpu", .dtypes = {st::f32}, .code = fill});
}

void apply(std::string_view setting) {
  const std::size_t equals = setting.find('=');
  const std::string name(setting.substr(0, equals));
  const int number = std::stoi(std::string(setting.substr(equals + 1)));
  if (name == "threads") {
    st::set_limits({.threads = number});
  } else if (name == "killed_after") {
    st::test::set_write_fault(st::test::WriteFault::kKill, std::filesystem::temp_directory_path(), number);
  } else if (name == "scale") {
    register_scale(static_cast<float>(number), nullptr);
  } else if (name == "optional_scale") {
    register_scale(static_cast<float>(number), [] { return true; });
  } else if (name == "fill") {
    register_fill(static_cast<float>(number));
  } else {
    st::remove_provider(name);
    if (number != 0) st::register_provider(std::make_shared<AbsProvider>(name, number));
  }
}

st::Tensor wave(const st::Shape& shape, double amplitude, double level = 0) {
  std::vector<float> values(st::element_count(shape));
  std::uint32_t state = values.size();
  for (float& value : values) {
    state = (state * 1664525) + 1013904223;
    value = static_cast<float>(level + (amplitude * (std::ldexp(state, -31) - 1)));
  }
  return st::tensor(values, shape);
}

// The sum of the outputs' magnitudes, to the last bit.
void print(const st::Tensor& output) {
  double sum = 0;
  for (const float value : output.to_vector<float>()) sum += std::abs(value);
  std::cout.precision(17);
  std::cout << "sum=" << sum;
}

// A software Vulkan device would take minutes to compile ResNet-50, so it gets the stem and one block.
void save_resnet(const char* path) {
  st::remove_kernels("cublaslt");  // The file is planned without it, and the two results are compared.
  const bool is_software = st::properties(st::default_device()).is_software;
  const classify::ResNet net(is_software ? classify::ResNetConfig{false, {1, 0, 0, 0}, 10} : classify::kResNet50);
  std::vector<st::Tensor> weights;
  for (const auto& [name, shape] : net.parameters()) {
    const auto terms = static_cast<double>(st::element_count(shape)) / static_cast<double>(shape[0]);
    weights.push_back(shape.size() > 1 ? wave(shape, 1 / std::sqrt(terms)) : wave(shape, 0.1, 0.5));
  }
  const auto logits = st::compile([&](const st::Tensor& images) { return net(images, weights); });
  const st::Tensor image = wave({1, 3, 64, 64}, 1);
  st::save_program(path, logits.trace(image));
  print(logits(image));
}

template <typename Function>
void save(const char* path, Function function) {
  st::save_program(path, st::compile(std::move(function)).trace(st::zeros({2, 2})));
  std::cout << "saved";
}

void run(const char* path) {
  const st::Program program = st::load_program(path);
  const st::Shape& shape = program.info().signatures[0].inputs[0].shape;
  const bool is_image = shape.size() == 4;
  print(program({is_image ? wave(shape, 1) : st::tensor({1.F, -2.F, 3.F, -4.F}, shape)})[0]);
  if (!program.why_recompiled().empty()) std::cout << " recompiled, since " << program.why_recompiled();
  if (st::stats().plans_built > 0) std::cout << " planned";
  if (bench::compiler_is_loaded()) std::cout << " compiled";
}

void act(std::string_view action, const char* path) {
  if (action == "run") run(path);
  if (action == "save-resnet") save_resnet(path);
  if (action == "save-abs") save(path, [](const st::Tensor& x) { return st::abs(x); });
  if (action == "save-matmul") save(path, [](const st::Tensor& x) { return st::matmul(x, x) + 1; });
  if (action == "save-half") save(path, [](const st::Tensor& x) { return st::astype(x * 1.5, st::bf16); });
  if (action == "save-large") save(path, [w = wave({1 << 20}, 1)](const st::Tensor&) { return w; });
  if (action == "save-scale") {
    const auto same_type = [](std::span<const st::TensorType> in, const st::OpAttributes&) {
      return std::vector{in[0]};
    };
    const st::CustomOp scale = st::custom_op({.name = "scale", .shape_rule = same_type});
    save(path, [&](const st::Tensor& x) { return scale({x})[0]; });
  }
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 3) return 2;
  std::for_each(argv + 3, argv + argc, apply);
  act(argv[1], argv[2]);
} catch (const st::Error& error) {
  std::cout << "error " << static_cast<int>(error.code()) << ": " << error.what();
}
