sinter_component(passes
  SOURCES
    arena.cc bidder.cc calls.cc memory_planning.cc packing.cc planner.cc retention.cc rewrite.cc rounding.cc
    row_padding.cc simplify.cc
    explanation/graphviz.cc explanation/kernel_text.cc explanation/phrases.cc explanation/text.cc
    layout/bidding.cc layout/copies.cc layout/relayout.cc
    routing/placement.cc routing/route.cc routing/site.cc
    selection/appraiser.cc selection/auction_state.cc selection/bid_log.cc selection/dependencies.cc
    selection/run_order.cc selection/selector.cc
    tuning/contests.cc tuning/referee.cc tuning/roster.cc tuning/trial.cc tuning/tuner.cc
  LINKS sinter_fusers sinter_graph sinter_interpreter)
