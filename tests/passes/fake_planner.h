// Planning with fake providers.
#pragma once

#include <algorithm>
#include <deque>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "passes/planner.h"
#include "tests/fusers/fakes.h"
#include "tests/ir/graph_builder.h"

namespace sinter {

using Ids = std::vector<NodeId>;

/// `unfused` builds what none of `scripts` wins.
inline Planner fake_planner(const std::vector<Script>& scripts, Script unfused = {},
                            const DeviceProperties& device = kFakeDevice) {
  unfused.name = kUnfusedProvider;
  static std::deque<ProviderRegistry> registries;  // Each must outlive its planner.
  ProviderRegistry& registry =
      registries.emplace_back(std::vector<std::shared_ptr<const Provider>>{}, fake_provider(std::move(unfused)));
  for (const Script& script : scripts) registry.add(fake_provider(script));
  return {registry, device};
}

/// A provider that makes each offer at its last output, for as long as all its nodes are open.
inline Script offering(std::string name, std::vector<Offer> offers) {
  return {std::move(name), [offers = std::move(offers)](const Auction& auction, NodeId anchor) -> Bid {
            for (const Offer& offer : offers) {
              const auto is_open = [&](NodeId id) { return auction.is_open(id); };
              if (offer.outputs.back() == anchor && std::all_of(offer.nodes.begin(), offer.nodes.end(), is_open)) {
                return offer;
              }
            }
            return Pass{};
          }};
}

/// A provider that stores the anchor, and computes up to `limit` of the open nodes that lead to it.
inline Script producers_of_anchor(std::string name, std::size_t limit) {
  return {std::move(name), [limit](const Auction& auction, NodeId anchor) -> Bid {
            Ids nodes{anchor};
            for (std::size_t next = 0; next < nodes.size(); ++next) {
              for (const NodeId operand : auction.graph()[nodes[next]].operands) {
                const bool is_new = std::find(nodes.begin(), nodes.end(), operand) == nodes.end();
                if (is_new && auction.is_open(operand) && nodes.size() < limit) nodes.push_back(operand);
              }
            }
            return Offer{nodes, {anchor}};
          }};
}

inline const FakeOperation& operation_of(const Step& step) {
  return dynamic_cast<const FakeOperation&>(*step.operation);
}

}  // namespace sinter
