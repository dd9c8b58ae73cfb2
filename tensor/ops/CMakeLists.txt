sinter_component(ops
  SOURCES attention.cc binary.cc call.cc channel_norm.cc convolution.cc creation.cc indexing.cc linalg.cc manipulation.cc nn.cc pooling.cc
          print.cc promotion.cc random.cc recorder.cc reduction.cc unary.cc upsampling.cc window.cc
          custom_op.cc draw.cc einsum.cc einsum_equation.cc named_op.cc repetition.cc rope.cc split.cc spread.cc strided.cc
          triangle.cc loss.cc attention_recorder.cc quantize.cc quantized.cc
  LINKS sinter_interpreter sinter_tensor)
