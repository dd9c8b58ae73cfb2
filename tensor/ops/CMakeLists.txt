sinter_component(ops
  SOURCES binary.cc call.cc creation.cc linalg.cc manipulation.cc nn.cc print.cc promotion.cc random.cc recorder.cc
          reduction.cc unary.cc
  LINKS sinter_interpreter sinter_tensor)
