// Fusion providers: they bid for segments of the graph, and turn the segments they win into operations.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "sinter/cost_model.h"
#include "sinter/device.h"
#include "sinter/export.h"
#include "sinter/graph.h"
#include "sinter/operation.h"

namespace sinter {

/// Raised whenever a provider that was built against the older header would no longer work.
inline constexpr std::uint32_t kProviderInterfaceVersion = 2;

/// Bidding goes in rounds, each settled before the next begins. The first takes `LayoutOffer`s, and rewrites the graph.
/// The others take `Offer`s for the nodes that are still open.
enum class Round : std::uint8_t { kLayouts, kSegments, kPacking };

/// "I will store `outputs`, computing `nodes` on the way."
///
/// The operands of `nodes` that are not among them are read from memory. A node that is not an output, but is needed
/// elsewhere too, is recomputed: it stays open, and only the last segment to take it is credited with its saving.
struct Offer {
  /// Open nodes, each of which is an output or leads to one.
  std::vector<NodeId> nodes = {};
  /// Those of `nodes` that are stored.
  std::vector<NodeId> outputs = {};
  /// The speed of this implementation as a multiple of what the cost model expects, launch aside.
  double efficiency = 1;
  /// The time that the segment takes, in place of the cost model's estimate.
  std::optional<double> seconds = std::nullopt;
};

/// A permutation of a value's axes, outermost first: {0, 2, 3, 1} turns NCHW into NHWC.
using AxisOrder = SmallVector<int, 6>;

/// "Time is saved if these values have their axes in another order." Their users still see the same elements.
struct LayoutOffer {
  /// An elementwise op, view, concat, take or reduction that is to be computed in this order. For a reduction it is the
  /// order of the operand's axes. An argmax or argmin must keep the reduced ones in theirs.
  struct Reordering {
    NodeId node = 0;
    AxisOrder order;
  };

  /// A value whose users are to read a copy of it, stored in this order.
  struct Copy {
    NodeId node = 0;
    AxisOrder order;
    /// The fuser builds a step for the copy, with the views, pads and elementwise ops that lead to it. If that reads
    /// only inputs and no scalar, its result stays with their buffers, and later runs skip it. Other copies are bid
    /// for.
    bool keep = false;
  };

  std::vector<Reordering> reorderings = {};
  std::vector<Copy> copies = {};
  /// The offer's score: the time that a run saves, by the cost model's rates.
  double seconds_saved = 0;
};

/// Why a fuser makes no offer for a node of the kind that it handles. `explain` shows it.
struct Refusal {
  std::string reason;
};

/// The answer for a node that is none of the fuser's business.
struct Pass {};

/// A fuser's answer for one node.
using Bid = std::variant<Pass, Refusal, Offer, LayoutOffer>;

/// The state of the bidding.
class SINTER_API Auction {
 public:
  virtual ~Auction() = default;

  [[nodiscard]] virtual const Graph& graph() const = 0;
  [[nodiscard]] virtual const CostModel& costs() const = 0;
  [[nodiscard]] virtual Round round() const = 0;
  /// The nodes that have `node` as an operand, each once, in ascending order.
  [[nodiscard]] virtual std::span<const NodeId> users(NodeId node) const = 0;
  /// Whether `node` is still to be computed: it is no input, and no winner owns it.
  [[nodiscard]] virtual bool is_open(NodeId node) const = 0;
  /// Whether `node` must be in memory, as an output of the graph or an input of a winner.
  [[nodiscard]] virtual bool is_demanded(NodeId node) const = 0;
  /// Whether one of `nodes` is one of `sources` or must wait for one, each winner counting as a single step. An offer
  /// whose inputs wait for its outputs is a cycle and loses. The search is bounded, and says true when it gives up.
  [[nodiscard]] virtual bool waits_for(std::span<const NodeId> nodes, std::span<const NodeId> sources) const = 0;
};

/// A winning offer. Every list is in ascending order, which is also how `RunContext` numbers them.
struct Segment {
  std::vector<NodeId> nodes;
  /// The operands of `nodes` that are read from memory.
  std::vector<NodeId> inputs;
  std::vector<NodeId> outputs;
  /// The scalar nodes among `nodes`.
  std::vector<NodeId> scalars;
  /// The takes and scatters among `nodes`.
  std::vector<NodeId> checks;
};

/// The segment that an offer describes.
SINTER_API Segment make_segment(const Graph& graph, const Offer& offer);

/// A segment that a fuser has won, and what it has built for it.
struct PackMember {
  const Segment* segment = nullptr;
  const Operation* operation = nullptr;
};

/// A provider's agent on one stream. It is called from one thread at a time, and must not use tensors.
class SINTER_API Fuser {
 public:
  virtual ~Fuser() = default;

  /// Whether `bid` is to be called in this round.
  [[nodiscard]] virtual bool bids_in(Round round) const { return round == Round::kSegments; }
  /// Called for every open node, and again when a winner changes what is open or demanded around it.
  /// In the layout round it is called once, and not for a node that the fuser has already offered to reorder.
  /// The same auction must give the same answer.
  virtual Bid bid(const Auction& auction, NodeId anchor) = 0;
  /// Called once for each `Offer` that wins, and for each copy that a winning `LayoutOffer` asks to keep. Tuning
  /// calls it again, and also for offers that have lost.
  virtual std::unique_ptr<Operation> build(const Graph& graph, const Segment& segment) = 0;

  /// Equal for those of this fuser's operations that `pack` can merge. Empty for one that is to run by itself.
  [[nodiscard]] virtual Bytes packing_key(const Operation& /*operation*/) const { return {}; }
  /// One operation that does the work of 2 to 128 that have the same key, and of which none waits for another. Each
  /// list of `whole` is the union of theirs, so a node may be both among its nodes and among its inputs.
  virtual std::unique_ptr<Operation> pack(const Segment& /*whole*/, std::span<const PackMember> /*members*/) {
    return nullptr;
  }

  /// For tuning: another operation that does the work of `build`'s, or null past the last. They count from 1, the most
  /// promising first, and a number must always mean the same. One for which this throws is passed over.
  virtual std::unique_ptr<Operation> build_variant(const Graph& /*graph*/, const Segment& /*segment*/,
                                                   int /*variant*/) {
    return nullptr;
  }
};

/// A named source of fusers and operations. Its methods may be called from several threads at once.
class SINTER_API Provider {
 public:
  virtual ~Provider() = default;

  /// The name under which its steps are saved.
  [[nodiscard]] virtual std::string name() const = 0;
  /// Raise this whenever the bids or the saved bytes change: plans made under another revision are not used.
  [[nodiscard]] virtual std::uint32_t revision() const = 0;
  /// Makes the fuser for one stream on the device, which outlives it.
  [[nodiscard]] virtual std::unique_ptr<Fuser> make_fuser(const DeviceProperties& device) const = 0;
  /// Undoes `Operation::save`. If it throws, the plan is made afresh.
  [[nodiscard]] virtual std::unique_ptr<Operation> restore(ByteView state) const = 0;

  /// That of the header against which the subclass was compiled.
  [[nodiscard]] std::uint32_t interface_version() const { return interface_version_; }

 protected:
  explicit Provider(std::uint32_t interface_version = kProviderInterfaceVersion)
      : interface_version_(interface_version) {}

 private:
  // It stays the first member in every version, so that any library can read it.
  std::uint32_t interface_version_;
};

/// The reserved provider name under which an op that nobody wins runs alone.
inline constexpr std::string_view kUnfusedProvider = "unfused";

/// Adds a provider after those already there; of two equal scores, the earlier provider's wins.
/// Throws `kVersionMismatch`, `kDuplicateProvider` if the name is taken, and `kServiceRunning` after the first tensor
/// op.
SINTER_API void register_provider(std::shared_ptr<const Provider> provider);
/// Removes a provider, built-in or not. An unknown name is no error. Throws `kServiceRunning` after the first tensor
/// op.
SINTER_API void remove_provider(std::string_view name);
/// The registered providers, in order.
SINTER_API std::vector<std::string> provider_names();

}  // namespace sinter
