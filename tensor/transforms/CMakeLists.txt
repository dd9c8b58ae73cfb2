sinter_component(transforms
  SOURCES batching.cc colouring.cc cotangent_sum.cc custom_vjp.cc derivatives.cc elementwise_rules.cc index_sets.cc
          linearity.cc optimizers.cc pattern.cc recollection.cc reverse.cc rules.cc series.cc sparse.cc sparsity.cc
          tree_checks.cc vmap.cc
  LINKS sinter_ops)
