sinter_component(graph SOURCES printer.cc users.cc verifier.cc LINKS sinter_ir)
