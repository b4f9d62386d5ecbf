// Runs a library from `tvm-miopen compile` on the first AMD GPU, with no Python. The files hold
// the raw elements, as NumPy's `tofile` writes them. Outputs go to output_0.bin and so on.
#include <tvm_miopen_session.h>

#include <algorithm>
#include <exception>
#include <fstream>
#include <iostream>
#include <iterator>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

using tvm_miopen::TensorSpec;

std::vector<char> Read(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + path);
  return {std::istreambuf_iterator<char>(file), {}};
}

void Write(const tvm::ffi::Tensor& tensor, const std::string& path) {
  const auto bytes = static_cast<std::streamsize>(GetDataSize(tensor));
  std::ofstream file(path, std::ios::binary);
  if (!file.write(static_cast<const char*>(tensor.data_ptr()), bytes).flush()) {
    throw std::runtime_error("cannot write " + path);
  }
}

// The file's size gives one open size, such as the batch.
std::vector<int64_t> ShapeOf(const TensorSpec& spec, size_t bytes) {
  std::vector<int64_t> shape = spec.shape.value_or(std::vector<int64_t>{TensorSpec::kOpen});
  size_t step = spec.dtype.bits / 8;
  for (const int64_t size : shape) step *= size == TensorSpec::kOpen ? 1 : size;
  const auto open = std::count(shape.begin(), shape.end(), TensorSpec::kOpen);
  if (open > 1) throw std::runtime_error("compile with --shape to fix the sizes of " + spec.name);
  if (open == 0 ? bytes != step : step == 0 || bytes % step != 0) {
    throw std::runtime_error("the file for " + spec.name + " does not have the input's size");
  }
  for (int64_t& size : shape) {
    if (size == TensorSpec::kOpen) size = static_cast<int64_t>(bytes / step);
  }
  return shape;
}

void Run(const std::string& library, std::map<std::string, std::vector<char>> contents) {
  const tvm_miopen::Session session(library);
  tvm_miopen::Tensors inputs;
  for (const TensorSpec& spec : session.inputs()) {
    if (contents.count(spec.name) == 0) throw std::runtime_error("give " + spec.name + "=FILE");
    std::vector<char>& bytes = contents[spec.name];
    inputs.Set(spec.name,
               tvm_miopen::HostTensor(bytes.data(), ShapeOf(spec, bytes.size()), spec.dtype));
  }
  if (inputs.size() != contents.size()) throw std::runtime_error("a name is not the model's");

  const tvm_miopen::Tensors outputs = session.Run(inputs);

  int count = 0;
  for (const TensorSpec& spec : session.outputs()) {
    const std::string path = "output_" + std::to_string(count++) + ".bin";
    Write(outputs[spec.name], path);
    std::cout << path << ": " << spec.name << '\n';
  }
}

}  // namespace

int main(int argc, char** argv) {
  try {
    if (argc < 2) throw std::runtime_error("usage: run_session MODEL.so NAME=FILE...");
    std::map<std::string, std::vector<char>> contents;
    for (const std::string& word : std::vector<std::string>(argv + 2, argv + argc)) {
      const size_t sign = word.rfind('=');
      if (sign == std::string::npos) throw std::runtime_error(word + " is not NAME=FILE");
      contents[word.substr(0, sign)] = Read(word.substr(sign + 1));
    }
    Run(argv[1], contents);
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "run_session: " << error.what() << '\n';
    return 1;
  }
}
