// `RNN`, `GRU` and `LSTM`, written out step by step.
#include <algorithm>
#include <limits>

#include "onnx/ops/ops.h"

namespace sinter::onnx {
namespace {

// Each step takes some twenty nodes.
constexpr std::int64_t kMostSteps = 1 << 14;
constexpr std::int64_t kMostStepsOfAllLayers = 1 << 16;

enum Input : std::uint8_t {
  kSequence,
  kWeights,
  kRecurrence,
  kBiases,
  kLengths,
  kFirstState,
  kFirstMemory,
  kPeepholes
};

/// One direction of a layer.
struct Cell {
  [[nodiscard]] Tensor activate(std::size_t which, Tensor x) const {
    if (limit) x = clip(x, -*limit, *limit);
    if (activations[which] == "Relu") return relu(x);
    return activations[which] == "Tanh" ? tanh(x) : sigmoid(x);
  }

  const Call& call;
  std::span<const std::string> activations;
  std::optional<double> limit;
  Tensor recurrence;
  std::optional<Tensor> bias;
  /// None, or those of an LSTM's input, output and forget gates.
  Tensors peepholes;
};

// Each takes the input's share of the gates, and gives the next states.
Tensors plain_step(const Cell& cell, const Tensor& input, const Tensors& state) {
  return {cell.activate(0, input + linear(state[0], cell.recurrence, cell.bias))};
}

Tensors gated_step(const Cell& cell, const Tensor& input, const Tensors& state) {
  const Tensors x = chunk(input, 3, -1);
  const Tensors h = chunk(linear(state[0], cell.recurrence, cell.bias), 3, -1);
  const Tensor update = cell.activate(0, x[0] + h[0]);
  const Tensor reset = cell.activate(0, x[1] + h[1]);
  Tensor carried = reset * h[2];
  if (!cell.call.flag("linear_before_reset")) {
    carried = linear(reset * state[0], chunk(cell.recurrence, 3)[2]);
    if (cell.bias) carried = carried + chunk(*cell.bias, 3)[2];
  }
  return {((1 - update) * cell.activate(1, x[2] + carried)) + (update * state[0])};
}

Tensors memory_step(const Cell& cell, const Tensor& input, const Tensors& state) {
  const Tensors gates = chunk(input + linear(state[0], cell.recurrence, cell.bias), 4, -1);
  const auto gate = [&](std::size_t which, const Tensor& memory) {
    return cell.activate(0, cell.peepholes.empty() ? gates[which] : gates[which] + (cell.peepholes[which] * memory));
  };
  const Tensor taken = gate(0, state[1]);
  const Tensor kept = cell.call.flag("input_forget") ? 1 - taken : gate(2, state[1]);
  const Tensor memory = (kept * state[1]) + (taken * cell.activate(1, gates[3]));
  Cell unclipped = cell;
  unclipped.limit.reset();
  return {gate(1, memory) * unclipped.activate(2, memory), memory};
}

struct Kind {
  Tensors (*step)(const Cell&, const Tensor&, const Tensors&);
  std::int64_t gates;
  std::size_t states;
  std::vector<std::string> activations;
};

class Layer {
 public:
  Layer(const Call& call, Kind kind)
      : call_(call),
        kind_(std::move(kind)),
        direction_(call.choice("direction", {"forward", "reverse", "bidirectional"})),
        directions_(direction_ == "bidirectional" ? 2 : 1),
        sequence_(batch_second(call.ranked(kSequence, 3, 3))),
        width_(call.ranked(kRecurrence, 3, 3).shape()[2]) {
    const Shape wanted{directions_, kind_.gates * width_, width_};
    Call::require(width_ > 0 && call[kRecurrence].shape() == wanted, "its R must fit its directions and gates");
    if (sequence_.shape()[0] == 0 || sequence_.shape()[0] > kMostSteps)
      Call::refuse("a sequence of 0 or over 16,384 steps");
    if (call.add_steps(directions_ * sequence_.shape()[0]) > kMostStepsOfAllLayers) {
      Call::refuse("a model whose recurrent layers take over 65,536 steps in all");
    }
    for (int i = 0; i < directions_; ++i) std::ranges::copy(kind_.activations, std::back_inserter(activations_));
    if (!call.is_set("activations")) return;
    const std::vector<std::string>& given = call.attribute("activations").strings;
    Call::require(given.size() >= activations_.size(), "it must have activations for each direction");
    const auto is_known = [](const std::string& name) { return name == "Sigmoid" || name == "Tanh" || name == "Relu"; };
    if (!std::ranges::all_of(given, is_known)) Call::refuse("an activation other than Sigmoid, Tanh and Relu");
    activations_ = given;
  }

  [[nodiscard]] Tensors record() const {
    std::vector<Tensors> parts(1 + kind_.states);
    for (int direction = 0; direction < directions_; ++direction) {
      for (std::size_t i = 0; const Tensor& result : run(direction)) parts[i++].push_back(result);
    }
    Tensors outputs{call_.flag("layout") ? moveaxis(stack(parts[0], 1), 2, 0) : stack(parts[0], 1)};
    for (std::size_t i = 1; i < parts.size(); ++i) outputs.push_back(batch_second(stack(parts[i])));
    return outputs;
  }

 private:
  [[nodiscard]] Tensor batch_second(const Tensor& x) const { return call_.flag("layout") ? moveaxis(x, 0, 1) : x; }
  static Tensor entry(const Tensor& x, std::int64_t index) { return squeeze(slice(x, 0, index, index + 1), 0); }

  // All the results, and then the last states.
  [[nodiscard]] Tensors run(int direction) const {
    const std::size_t count = kind_.activations.size();
    Cell cell{
        call_, std::span(activations_).subspan(direction * count, count), {}, entry(call_[kRecurrence], direction)};
    if (call_.is_set("clip")) cell.limit = call_.real("clip", 0);
    if (call_.has(kPeepholes)) cell.peepholes = split(entry(call_[kPeepholes], direction), {width_, width_, width_});
    Tensor inputs = linear(sequence_, entry(call_[kWeights], direction));
    Call::require(inputs.shape()[2] == kind_.gates * width_, "its W must fit its R");
    if (call_.has(kBiases)) {
      const Tensors biases = split(entry(call_[kBiases], direction), {kind_.gates * width_, kind_.gates * width_});
      inputs = inputs + biases[0];
      cell.bias = biases[1];
    }
    Tensors state;
    const Tensor nothing = zeros({sequence_.shape()[1], width_}, sequence_.dtype(), call_.device());
    for (std::size_t i = kFirstState; i < kFirstState + kind_.states; ++i) {
      state.push_back(call_.has(i) ? entry(batch_second(call_[i]), direction) : nothing);
    }
    const std::int64_t steps = sequence_.shape()[0];
    Tensors results(steps);
    for (std::int64_t done = 0; done < steps; ++done) {
      const std::int64_t step = direction == 1 || direction_ == "reverse" ? steps - 1 - done : done;
      Tensors next = kind_.step(cell, entry(inputs, step), state);
      results[step] = next[0];
      if (call_.has(kLengths)) {
        const Tensor is_running = along(call_[kLengths], 0, 2) > step;
        results[step] = where(is_running, next[0], 0);
        for (std::size_t i = 0; i < next.size(); ++i) next[i] = where(is_running, next[i], state[i]);
      }
      state = std::move(next);
    }
    // As in ONNX Runtime, a sequence of no steps ends with zeros.
    for (Tensor& last : state) last = call_.has(kLengths) ? where(along(call_[kLengths], 0, 2) > 0, last, 0) : last;
    state.insert(state.begin(), stack(std::move(results)));
    return state;
  }

  const Call& call_;
  Kind kind_;
  std::string_view direction_;
  int directions_;
  Tensor sequence_;
  std::int64_t width_;
  std::vector<std::string> activations_;
};

Tensors rnn(const Call& call) { return Layer(call, {plain_step, 1, 1, {"Tanh"}}).record(); }
Tensors gru(const Call& call) { return Layer(call, {gated_step, 3, 1, {"Sigmoid", "Tanh"}}).record(); }
Tensors lstm(const Call& call) { return Layer(call, {memory_step, 4, 2, {"Sigmoid", "Tanh", "Tanh"}}).record(); }

}  // namespace

OpTable recurrent_ops() { return {{"GRU", gru}, {"LSTM", lstm}, {"RNN", rnn}}; }

}  // namespace sinter::onnx
