// What the manual's samples use and do not define. They are compiled and not linked, so declarations are enough.
// Each page has a namespace, named after its file.
#pragma once

#include <cmath>
#include <fstream>
#include <iostream>
#include <limits>
#include <memory>
#include <vector>

#include "sinter/cuda_interop.h"
#include "sinter/dlpack.h"
#include "sinter/sinter.h"

namespace st = sinter;

namespace samples {

extern st::Tensor a, b, x, y, w, weight, bias, q, k, v;
extern st::Device device;

namespace backends_md {
struct MyFactory : st::BackendFactory {
  [[nodiscard]] std::string name() const override;
  [[nodiscard]] std::vector<st::FoundDevice> find_devices() const override;
  [[nodiscard]] std::unique_ptr<st::Backend> open(int index) const override;
};
}  // namespace backends_md

namespace derivatives_md {
using Model = std::vector<st::Tensor>;
extern Model model;
extern std::vector<st::Tensor> batches;
extern st::Tensor value, points, constants, u, parameters;
st::Tensor loss(const Model& model, const st::Tensor& batch);
st::Tensor energy(const st::Tensor& point, const st::Tensor& constants);
st::Tensor residual(const st::Tensor& u, const st::Tensor& parameters);
}  // namespace derivatives_md

namespace interop_md {
extern DLManagedTensorVersioned* managed;
extern CUctx_st* context;
extern CUstream_st* stream;
extern float *input, *output;
extern std::size_t bytes;
void launch_preprocess(float* data, CUstream_st* stream);
void launch_postprocess(float* data, CUstream_st* stream);
}  // namespace interop_md

namespace onnx_md {
extern st::Tensor ids, mask;
}

namespace ops_md {
extern st::Tensor not_padding, cache, keys, logits, history, mean, variance, gain, shift;
extern std::int64_t step, vocabulary;
}  // namespace ops_md

namespace profiling_md {
void run_my_model();
}

namespace programs_md {
extern st::NamedTensors weights;
extern st::Tensor image, one_image, eight_images;
st::Tensor net(const st::Tensor& images, const st::NamedTensors& weights);
}  // namespace programs_md

namespace providers_md {
extern st::Tensor gate, up, codes, scales, visible;
extern double scale;
struct MyProvider : st::Provider {
  [[nodiscard]] std::string name() const override;
  [[nodiscard]] std::uint32_t revision() const override;
  [[nodiscard]] std::unique_ptr<st::Fuser> make_fuser(const st::DeviceProperties& device) const override;
  [[nodiscard]] std::unique_ptr<st::Operation> restore(st::ByteView state) const override;
};
}  // namespace providers_md

namespace quantization_md {
extern st::Tensor weights;
extern st::QuantizedTensor w;
}  // namespace quantization_md

namespace transforms_md {
extern st::Tensor state;
extern std::vector<st::Tensor> inputs;
extern st::Compiled<st::Tensor (*)(st::Tensor, const st::Tensor&)> step;
}  // namespace transforms_md

}  // namespace samples
