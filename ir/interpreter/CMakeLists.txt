sinter_component(interpreter SOURCES element.cc interpreter.cc positions.cc scalar_ops.cc LINKS sinter_ir)
