// Providers that know no device: they bid as a test tells them to, and their operations launch nothing.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "sinter/provider.h"

namespace sinter {

/// Round numbers: a launch takes 1 us, as do 1,000 bytes and 100,000 operations.
inline const DeviceProperties kFakeDevice{.name = "fake",
                                          .compute_units = 4,
                                          .bytes_per_second = 1e9,
                                          .flops_per_second = 1e11,
                                          .matrix_flops_per_second = 1e12,
                                          .launch_seconds = 1e-6};

/// Remembers the segment that it was built for.
struct FakeOperation : Operation {
  void run(RunContext& /*context*/) const override {}
  [[nodiscard]] Bytes save() const override { return {}; }
  [[nodiscard]] std::int64_t scratch_bytes() const override { return scratch; }
  [[nodiscard]] bool can_overwrite(int input, int output) const override { return overwrites(input, output); }
  [[nodiscard]] std::string summary() const override { return std::to_string(segment.nodes.size()) + " fake nodes"; }

  Segment segment;
  std::int64_t scratch = 0;
  std::function<bool(int input, int output)> overwrites = [](int, int) { return false; };
};

/// What a fake provider does.
struct Script {
  std::string name;
  std::function<Bid(const Auction&, NodeId anchor)> bid = [](const Auction&, NodeId) { return Pass{}; };
  /// Called with each operation as it is built.
  std::function<void(const Graph&, FakeOperation&)> on_build = [](const Graph&, FakeOperation&) {};
  Round round = Round::kSegments;
  std::function<Bytes(const FakeOperation&)> packing_key = [](const FakeOperation&) { return Bytes(); };
};

class FakeFuser final : public Fuser {
 public:
  explicit FakeFuser(const Script& script) : script_(script) {}

  [[nodiscard]] bool bids_in(Round round) const override { return round == script_.round; }
  Bid bid(const Auction& auction, NodeId anchor) override { return script_.bid(auction, anchor); }
  std::unique_ptr<Operation> build(const Graph& graph, const Segment& segment) override {
    auto operation = std::make_unique<FakeOperation>();
    operation->segment = segment;
    script_.on_build(graph, *operation);
    return operation;
  }
  [[nodiscard]] Bytes packing_key(const Operation& operation) const override {
    return script_.packing_key(dynamic_cast<const FakeOperation&>(operation));
  }
  std::unique_ptr<Operation> pack(const Segment& whole, std::span<const PackMember> /*members*/) override {
    auto operation = std::make_unique<FakeOperation>();
    operation->segment = whole;
    return operation;
  }

 private:
  const Script& script_;
};

class FakeProvider final : public Provider {
 public:
  static constexpr std::uint32_t kRevision = 7;

  explicit FakeProvider(Script script) : script_(std::move(script)) {}

  [[nodiscard]] std::string name() const override { return script_.name; }
  [[nodiscard]] std::uint32_t revision() const override { return kRevision; }
  [[nodiscard]] std::unique_ptr<Fuser> make_fuser(const DeviceProperties& /*device*/) const override {
    return std::make_unique<FakeFuser>(script_);
  }
  [[nodiscard]] std::unique_ptr<Operation> restore(ByteView /*state*/) const override {
    return std::make_unique<FakeOperation>();
  }

 private:
  Script script_;
};

inline std::shared_ptr<const Provider> fake_provider(Script script) {
  return std::make_shared<FakeProvider>(std::move(script));
}

/// The error that `function` throws; one with an empty message if it throws none.
template <typename Function>
Error error_from(const Function& function) {
  try {
    function();
  } catch (const Error& error) {
    return error;
  }
  return {ErrorCode::kInternal, ""};
}

}  // namespace sinter
