#include "tests/fuzz/onnx_seeds.h"

#include "tests/onnx/builder.h"

namespace sinter::onnx {
namespace {

constexpr int kOpset = 23;

std::string setting(const std::string& name, std::int64_t value) { return attribute(name, wide_integer(3, value)); }
std::string word(const std::string& name, const std::string& value) { return attribute(name, field(4, value)); }

std::string cast(const std::string& from, const std::string& to, int type) {
  return step("Cast", {from}, to, setting("to", type));
}

std::map<std::string, std::string> structures() {
  const std::string x = input("x", {0, 4});
  const std::string function = field(1, "Leak") + field(10, "own") + field(4, "a") + field(5, "b") +
                               field(11, field(1, "slope") + real(2, 0.5)) +
                               field(7, node("LeakyRelu", {"a"}, "b", attribute("alpha", field(21, "slope"))));
  const std::string branches = attribute("then_branch", field(6, step("Neg", {"x"}, "a") + output("a"))) +
                               attribute("else_branch", field(6, step("Identity", {"x"}, "b") + output("b")));
  const std::string raw = attribute("value", field(5, integer(1, 4) + integer(2, 1) + field(9, std::string(16, 1))));
  return {
      {"function", file_of(x + step("Leak", {"x"}, "y", field(7, "own")), field(25, function))},
      {"branch", file_of(x + number("n", 1) + cast("n", "c", 9) + step("If", {"c"}, "y", branches))},
      {"external",
       file_of(x + external("w", "first", "4") + step("Constant", {}, "c", raw) + step("Sum", {"x", "w", "c"}, "y"))},
      {"shapes",
       file_of(x + step("Shape", {"x"}, "s") + step("ReduceProd", {"s"}, "n") + step("Reshape", {"x", "n"}, "f") +
               step("ConstantOfShape", {"n"}, "z") + step("Concat", {"f", "z"}, "y", setting("axis", 0)))},
      {"gelu", file_of(x + number("d", 1.41421356F) + number("one", 1) + number("half", 0.5) +
                       step("Div", {"x", "d"}, "a") + step("Erf", {"a"}, "b") + step("Add", {"b", "one"}, "c") +
                       step("Mul", {"x", "c"}, "e") + step("Mul", {"e", "half"}, "y"))},
      {"scores",
       file_of(x + number("s", 0.5) + step("Transpose", {"x"}, "t") + step("Mul", {"x", "s"}, "q") +
               step("MatMul", {"q", "t"}, "a") + step("Softmax", {"a"}, "p") + step("MatMul", {"p", "x"}, "y"))},
  };
}

}  // namespace

std::map<std::string, std::string> sample_models() {
  const std::string x = input("x", {1, 4, 4, 4});
  const std::string v = input("v", {4});
  const std::string m = input("m", {4, 4});
  const std::string i = list("i", {1, 0});
  const std::string one = list("n", {1});
  const std::string pair = input("p", {2});
  const std::string half = number("h", 0.5);
  const std::string window = list_attribute("kernel_shape", {2, 2}) + list_attribute("strides", {2, 1}) +
                             list_attribute("pads", {0, 1, 1, 0}) + list_attribute("dilations", {1, 2});
  const std::string filter = input("w", {4, 2, 2, 2});
  const std::string sequence = input("s", {3, 1, 2});
  const struct {
    std::string op;
    Names inputs;
    std::string values;
    std::string attributes;
  } ops[] = {
      {"ArgMax", {"x"}, x, setting("axis", 1) + setting("select_last_index", 1)},
      {"Attention", {"x", "x", "x", "m"}, x + m, setting("is_causal", 1)},
      {"AveragePool", {"x"}, x, window + setting("ceil_mode", 1)},
      {"BatchNormalization", {"x", "v", "v", "v", "v"}, x + v},
      {"CenterCropPad", {"m", "e"}, m + list("e", {2, 6})},
      {"Clip", {"v", "h", "h"}, v + half},
      {"Compress", {"m", "i"}, m + i, setting("axis", 0)},
      {"Conv", {"x", "w", "v"}, x + filter + v, window + setting("group", 2)},
      {"ConvTranspose", {"x", "w"}, x + filter, window + list_attribute("output_padding", {1, 0})},
      {"CumSum", {"m", "n"}, m + one, setting("exclusive", 1) + setting("reverse", 1)},
      {"DepthToSpace", {"x"}, x, setting("blocksize", 2)},
      {"DequantizeLinear", {"q", "v"}, m + v + cast("m", "q", 3), setting("axis", 0)},
      {"Einsum", {"x", "m"}, x + m, word("equation", "...ij,jk->...ik")},
      {"Expand", {"v", "e"}, v + list("e", {3, 1})},
      {"EyeLike", {"m"}, m, setting("k", 1)},
      {"Gather", {"x", "i"}, x + i, setting("axis", 2)},
      {"GatherND", {"x", "i"}, x + i, setting("batch_dims", 0)},
      {"Gemm", {"m", "m", "v"}, m + v, setting("transB", 1)},
      {"GroupNormalization", {"x", "v", "v"}, x + v, setting("num_groups", 2)},
      {"GRU", {"s", "w", "w"}, sequence + input("w", {1, 6, 2}), word("direction", "reverse")},
      {"HannWindow", {"n"}, list("n", {8})},
      {"LayerNormalization", {"x", "v", "v"}, x + v, setting("axis", -1)},
      {"LRN", {"x"}, x, setting("size", 3)},
      {"LSTM", {"s", "w", "w"}, sequence + input("w", {1, 8, 2}), setting("hidden_size", 2)},
      {"MaxPool", {"x"}, x, window + field(2, "where")},
      {"Mod", {"i", "n"}, i + one},
      {"NonZero", {"i"}, i},
      {"OneHot", {"i", "n", "p"}, i + one + pair},
      {"Pad", {"m", "e"}, m + list("e", {1, -1, 2, 0}), word("mode", "reflect")},
      {"QuantizeLinear", {"m", "w"}, m + input("w", {4, 2}), setting("block_size", 2)},
      {"Range", {"n", "e", "n"}, one + list("e", {9})},
      {"ReduceLogSumExp", {"x", "i"}, x + i, setting("keepdims", 0)},
      {"Resize", {"x", "", "", "e"}, x + list("e", {1, 4, 3, 7}), word("mode", "cubic") + setting("antialias", 1)},
      {"RotaryEmbedding", {"x", "w", "w"}, x + input("w", {1, 4, 2}), setting("interleaved", 1)},
      {"ScatterElements", {"v", "i", "p"}, v + i + pair, word("reduction", "add")},
      {"Slice", {"m", "i", "e", "i", "s"}, m + i + list("e", {4, -9}) + list("s", {2, -1})},
      {"SoftmaxCrossEntropyLoss", {"m", "e", "v"}, m + v + list("e", {0, 1, 2, 3}), setting("ignore_index", 1)},
      {"Split", {"v", "e"}, v + list("e", {1, 3}), field(2, "rest")},
      {"Tile", {"m", "e"}, m + list("e", {2, 3})},
      {"TopK", {"m", "n"}, m + one},
      {"Trilu", {"m", "n"}, m + one},
      {"Unsqueeze", {"m", "i"}, m + i},
  };
  std::map<std::string, std::string> models = structures();
  for (const auto& [op, inputs, values, attributes] : ops) {
    models[op] = file_of(values + step(op, inputs, "y", attributes), "", kOpset);
  }
  return models;
}

}  // namespace sinter::onnx
