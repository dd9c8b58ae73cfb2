sinter_component(interpreter
  SOURCES along_axis.cc blocks.cc element.cc interpreter.cc positions.cc scalar_ops.cc LINKS sinter_ir)
