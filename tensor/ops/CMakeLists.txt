sinter_component(ops
  SOURCES
    attention.cc attention_recorder.cc binary.cc call.cc convolution.cc convolution_recorder.cc coordinates.cc
    creation.cc custom_op.cc draw.cc einsum.cc einsum_equation.cc indexing.cc linalg.cc loss.cc manipulation.cc
    named_op.cc nn.cc norms.cc pooling.cc print.cc promotion.cc quantize.cc quantized.cc random.cc recorder.cc
    reduction.cc repetition.cc rope.cc sorting.cc split.cc spread.cc strided.cc triangle.cc unary.cc upsampling.cc
    window.cc
  LINKS sinter_interpreter sinter_tensor)
