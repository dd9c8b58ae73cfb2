#include "codegen/schedules/gpu/thread_combiner.h"

#include <algorithm>
#include <vector>

namespace sinter::codegen {
namespace {

// Two for the code before a loop, two for its even turns, and two for its odd ones.
constexpr int kBanks = 6;
constexpr int kMostBankBytes = 512;

constexpr int whole_vectors(int bytes) { return (bytes + 15) / 16 * 16; }

}  // namespace

ThreadCombiner::ThreadCombiner(GpuBuilder& gpu, const Frame& frame, std::span<const ReductionPass> passes)
    : gpu_(gpu),
      layout_(frame.kernel().threads),
      by_rows_(frame.kernel().schedule == Schedule::kRow),
      result_lanes_(by_rows_ ? 1 : frame.kernel().vector.lanes),
      spacing_(by_rows_ ? 1 : layout_.along_elements),
      shuffled_(std::clamp(gpu.target().subgroup_size / spacing_, 1, layout_.along_reduced)),
      across_(by_rows_ ? gpu.thread() / layout_.along_reduced : gpu.thread() % layout_.along_elements),
      along_(by_rows_ ? gpu.thread() % layout_.along_reduced : gpu.thread() / layout_.along_elements),
      first_bank_(along_.constant(0)) {
  int value_bytes = 0;
  int state_bytes = 0;
  int state_size = 0;
  for (const ReductionPass& pass : passes) {
    const Vals state = Accumulators(frame, pass).identity(1);
    int bytes = 0;
    for (const Val& value : state) {
      value_bytes = std::max(value_bytes, slots_bytes(value));
      bytes += slots_bytes(value);
    }
    state_bytes = std::max(state_bytes, bytes);
    state_size = std::max(state_size, static_cast<int>(state.size()));
  }
  if (partials() > 1) {
    banks_ = state_bytes <= kMostBankBytes ? kBanks : 1;
    bank_bytes_ = banks_ == 1 ? value_bytes : state_bytes;
  }
  if (layout_.cluster == 1) return;
  dynamic_cast<CudaBuilder&>(gpu).join_cluster(layout_.cluster);
  along_ = along_ + (gpu.workgroup() % layout_.cluster * layout_.along_reduced);
  cluster_bank_bytes_ = state_size * layout_.cluster * shared_size(Type::kU64);
}

int ThreadCombiner::slots_bytes(const Val& value) const {
  return whole_vectors(shared_size(value.type()) * result_lanes_ * partials() * layout_.along_elements);
}

void ThreadCombiner::begin_turn(const Val& turn) {
  if (banks_ > 1) first_bank_ = 2 + (turn % 2 * 2);
  ++exchanges_;  // The turn before may have made one.
}

Vals ThreadCombiner::combine(const Accumulators& accumulators, Vals state) {
  for (int distance = 1; distance < shuffled_; distance *= 2) {
    Vals other;
    for (const Val& value : state) other.push_back(gpu_.shuffle_xor(value, distance * spacing_));
    state = accumulators.combine({state, other});
  }
  if (partials() > 1) {
    std::vector<Vals> gathered(partials());
    const std::size_t at_once = banks_ == 1 ? 1 : state.size();
    for (std::size_t i = 0; i < state.size(); i += at_once) exchange(std::span(state).subspan(i, at_once), gathered);
    state = accumulators.combine(gathered);
  }
  return layout_.cluster == 1 ? state : combine_cluster(accumulators, state);
}

// Appends each partial result's `values` to its state in `gathered`.
void ThreadCombiner::exchange(std::span<const Val> values, std::span<Vals> gathered) {
  if (banks_ == 1 && exchanges_ > 0) gpu_.barrier();
  const Val bank = (first_bank_ + (exchanges_++ % std::min(banks_, 2))) * bank_bytes_;
  const auto slot = [&](std::size_t value, const Val& partial) {
    int before = 0;
    for (const Val& earlier : values.first(value)) before += slots_bytes(earlier);
    const Val number = by_rows_ ? (across_ * partials()) + partial : (partial * layout_.along_elements) + across_;
    return bank + (number * (shared_size(values[value].type()) * result_lanes_)) + before;
  };
  gpu_.when(along_ % shuffled_ == 0, [&] {
    const Val own = along_ / shuffled_ % partials();
    for (std::size_t i = 0; i < values.size(); ++i) gpu_.store_shared(slot(i, own), values[i]);
  });
  gpu_.barrier();
  const int adjacent = by_rows_ ? partials() : 1;
  for (std::size_t i = 0; i < values.size(); ++i) {
    for (int first = 0; first < partials(); first += adjacent) {
      const Val loaded = gpu_.load_shared(slot(i, along_.constant(first)), values[i].type(), adjacent * result_lanes_);
      for (int k = 0; k < adjacent; ++k) gathered[first + k].push_back(slice(loaded, k * result_lanes_, result_lanes_));
    }
  }
}

// Each workgroup writes to all the others, and reads only its own memory. So none is needed after the barrier.
Vals ThreadCombiner::combine_cluster(const Accumulators& accumulators, const Vals& state) {
  auto& cuda = dynamic_cast<CudaBuilder&>(gpu_);
  if (cluster_exchanges_ == 0) cuda.await_cluster();
  const int bank = (banks_ * bank_bytes_) + (cluster_exchanges_++ % 2 * cluster_bank_bytes_);
  const auto slots = [&](std::size_t value) {
    return along_.constant(bank + (value * layout_.cluster * shared_size(Type::kU64)));
  };
  cuda.when(cuda.thread() < layout_.cluster, [&] {
    const Val rank = along_ / layout_.along_reduced;
    for (std::size_t i = 0; i < state.size(); ++i) {
      cuda.store_in_cluster(cuda.thread(), slots(i) + (rank * shared_size(state[i].type())), state[i]);
    }
  });
  cuda.cluster_barrier();
  std::vector<Vals> gathered(layout_.cluster);
  for (std::size_t i = 0; i < state.size(); ++i) {
    const Val loaded = cuda.load_shared(slots(i), state[i].type(), layout_.cluster);
    for (int rank = 0; rank < layout_.cluster; ++rank) gathered[rank].push_back(lane(loaded, rank));
  }
  return accumulators.combine(gathered);
}

}  // namespace sinter::codegen
