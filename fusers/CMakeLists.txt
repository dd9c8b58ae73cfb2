sinter_component(fusers
  SOURCES cost_model.cc global_registry.cc registry.cc segment.cc unfused.cc
  LINKS sinter_ir $<TARGET_NAME_IF_EXISTS:sinter_builtin_fusers>)
