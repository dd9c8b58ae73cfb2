// A provider of your own. Gamma correction of bytes, pow(pixel / white, gamma), has only 256 possible results, so a
// table does it with 256 calls of pow. Run this twice: the second run restores the plan from disk.
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <iostream>

#include "sinter/sinter.h"

namespace st = sinter;

namespace {

// All that the step needs besides its buffers and scalars, and so all that is saved.
struct State {
  std::int64_t pixels;
  std::int64_t white;  // Which of the segment's two scalars that is.
};

struct GammaOperation : st::Operation {
  explicit GammaOperation(State initial) : state(initial) {}

  void run(st::RunContext& context) const override {
    const auto scalar = [&](std::int64_t index) {
      return std::bit_cast<float>(static_cast<std::uint32_t>(context.scalar(static_cast<int>(index))));
    };
    context.call_on_host([in = context.input(0).as<const std::uint8_t>(), out = context.output(0).as<float>(),
                          white = scalar(state.white), gamma = scalar(1 - state.white), pixels = state.pixels] {
      std::array<float, 256> table{};
      for (std::size_t i = 0; i < table.size(); ++i) table[i] = std::pow(static_cast<float>(i) / white, gamma);
      for (std::int64_t i = 0; i < pixels; ++i) out[i] = table[in[i]];
    });
  }
  [[nodiscard]] st::Bytes save() const override {
    const st::ByteView bytes = std::as_bytes(std::span(&state, 1));
    return {bytes.begin(), bytes.end()};
  }
  [[nodiscard]] std::string summary() const override { return "a table of 256 entries"; }

  State state;
};

struct GammaFuser : st::Fuser {
  st::Bid bid(const st::Auction& auction, st::NodeId power) override {
    const st::Graph& graph = auction.graph();
    const auto is = [&](st::NodeId id, st::Op op) { return graph[id].op == op && auction.is_open(id); };
    if (!is(power, st::Op::kPow) || !is(graph[power].operands[0], st::Op::kDivide)) return st::Pass{};
    const st::NodeId ratio = graph[power].operands[0];
    const st::NodeId gamma = graph[power].operands[1];
    const st::NodeId cast = graph[ratio].operands[0];
    const st::NodeId white = graph[ratio].operands[1];
    if (!is(cast, st::Op::kCast) || !is(white, st::Op::kScalar) || !is(gamma, st::Op::kScalar)) return st::Pass{};
    if (graph.operand(graph[cast]).dtype != st::u8 || graph[power].dtype != st::f32)
      return st::Refusal{"not u8 to f32"};
    if (auction.costs().device().target.kind != st::DeviceKind::kCpu) return st::Refusal{"it runs on the host"};
    // The built-in `elementwise` offers the same nodes, so the claim of a faster kernel is what wins them.
    return st::Offer{.nodes = {cast, white, ratio, gamma, power}, .outputs = {power}, .efficiency = 2};
  }

  std::unique_ptr<st::Operation> build(const st::Graph& graph, const st::Segment& segment) override {
    const st::Node& power = graph[segment.outputs[0]];
    return std::make_unique<GammaOperation>(State{power.elements(), segment.scalars[0] == power.operands[1] ? 1 : 0});
  }
};

struct GammaProvider : st::Provider {
  [[nodiscard]] std::string name() const override { return "gamma_table"; }
  [[nodiscard]] std::uint32_t revision() const override { return 1; }
  [[nodiscard]] std::unique_ptr<st::Fuser> make_fuser(const st::DeviceProperties& /*device*/) const override {
    return std::make_unique<GammaFuser>();
  }
  [[nodiscard]] std::unique_ptr<st::Operation> restore(st::ByteView bytes) const override {
    State state{};
    if (bytes.size() != sizeof(state)) throw st::Error(st::ErrorCode::kBadFile, "not the state of a gamma table");
    std::memcpy(&state, bytes.data(), sizeof(state));
    return std::make_unique<GammaOperation>(state);
  }
};

}  // namespace

int main() try {
  st::register_provider(std::make_shared<GammaProvider>());  // Before the first tensor op.

  std::vector<std::uint8_t> ramp(1 << 20);
  for (std::size_t i = 0; i < ramp.size(); ++i) ramp[i] = static_cast<std::uint8_t>(i);
  const st::Tensor pixels = st::tensor(ramp, {1024, 1024}, st::Device::cpu());
  const st::Tensor light = st::pow(st::astype(pixels, st::f32) / 255, 2.2);

  std::cout << st::explain(light) << '\n';
  const std::vector<float> values = light.to_vector<float>();
  for (const int level : {0, 64, 128, 255}) std::cout << level << " -> " << values[level] << '\n';
  const st::Stats stats = st::stats();
  std::cout << "plans built: " << stats.plans_built << ", plans restored: " << stats.plans_restored
            << ", kernels compiled: " << stats.kernels_compiled << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
