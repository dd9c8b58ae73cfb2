#include "io/bad_file.h"

#include <utility>

namespace sinter {
namespace {

constexpr const char* kPickle = "a pickle, such as torch.save writes; convert the checkpoint to safetensors";

constexpr std::pair<std::string_view, const char*> kImpostors[] = {
    {"version ", "a Git LFS pointer; run 'git lfs pull' to fetch the file that it stands for"},
    {"PK\x03\x04",
     "a zip archive; if numpy.savez wrote it, unzip it, and if torch.save did, convert it to safetensors"},
    {"\x1F\x8B", "compressed with gzip; run gunzip on it"},
    {"\x80\x02", kPickle},
    {"\x80\x03", kPickle},
    {"\x80\x04", kPickle},
    {"\x80\x05", kPickle},
    {"GGUF", "a GGUF file"},
    {"\x93NUMPY", "a NumPy file"},
    {"<", "a web page; download the file itself"},
    {"{", "JSON text"},
};

}  // namespace

void reject_impostor(std::string_view start) {
  for (const auto& [magic, kind] : kImpostors) {
    if (start.starts_with(magic)) reject("it is ", kind);
  }
}

}  // namespace sinter
