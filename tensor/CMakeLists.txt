sinter_component(tensor
  SOURCES budget.cc capture.cc eval.cc lazy_value.cc record.cc scopes.cc service.cc tensor.cc
          explaining.cc planning.cc stats.cc
          compile.cc library_hooks.cc measuring.cc replay.cc routed_run.cc tracing.cc region.cc tape.cc
          code_block.cc saved_code.cc trace.cc stopwatch.cc tuning.cc kernel_listing.cc
  LINKS sinter_passes sinter_runtime)
add_subdirectory(ops)
add_subdirectory(transforms)
