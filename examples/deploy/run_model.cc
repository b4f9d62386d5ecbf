// Runs a library from relay.build on the first AMD GPU, and prints the MIOpen statistics as JSON.
// The input and output files hold the raw elements, as NumPy's `tofile` writes them.
#include <tvm/runtime/module.h>
#include <tvm/runtime/ndarray.h>
#include <tvm/runtime/packed_func.h>
#include <tvm/runtime/registry.h>

#include <exception>
#include <fstream>
#include <iostream>
#include <iterator>
#include <stdexcept>
#include <string>

namespace {

using tvm::runtime::Module;
using tvm::runtime::NDArray;

void ReadInto(NDArray tensor, const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + path);
  const std::string bytes(std::istreambuf_iterator<char>(file), {});
  const size_t expected = tvm::runtime::GetDataSize(*tensor.operator->());
  if (bytes.size() != expected) {
    throw std::runtime_error(path + " has " + std::to_string(bytes.size()) +
                             " bytes, but the input takes " + std::to_string(expected));
  }
  tensor.CopyFromBytes(bytes.data(), bytes.size());
}

void WriteFrom(const NDArray& tensor, const std::string& path) {
  std::string bytes(tvm::runtime::GetDataSize(*tensor.operator->()), '\0');
  tensor.CopyToBytes(bytes.data(), bytes.size());
  if (!(std::ofstream(path, std::ios::binary) << bytes << std::flush)) {
    throw std::runtime_error("cannot write " + path);
  }
}

void Run(const char* library, const char* input_name, const char* input, const char* output) {
  const tvm::runtime::PackedFunc* stats = tvm::runtime::Registry::Get("tvm_miopen_fix.stats");
  if (stats == nullptr) {
    throw std::runtime_error("this TVM lacks tvm-miopen-fix; configure with -DSIDE_LIBRARY=ON");
  }
  Module executor = Module::LoadFromFile(library).GetFunction("default")(DLDevice{kDLROCM, 0});
  const int index = executor.GetFunction("get_input_index")(input_name);
  if (index < 0) throw std::runtime_error(std::string("the model has no input ") + input_name);

  ReadInto(executor.GetFunction("get_input")(index), input);
  executor.GetFunction("run")();
  WriteFrom(executor.GetFunction("get_output")(0), output);
  std::cout << (*stats)().operator std::string() << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 5) {
    std::cerr << "usage: run_model MODEL.so INPUT_NAME INPUT.bin OUTPUT.bin\n";
    return 2;
  }
  try {
    Run(argv[1], argv[2], argv[3], argv[4]);
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "run_model: " << error.what() << '\n';
    return 1;
  }
}
