#include "saved_module.h"

#include <cstdint>

#include "core/support/messages.h"

namespace tvm_miopen::rocm {
namespace {

// TVM's wheel leaves out the header of its serializer. Texts, lists and maps start with a 64-bit
// count, and numbers are little-endian.
class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}

  template <typename T>
  T Value() {
    T value;
    Take(sizeof(T)).copy(reinterpret_cast<char*>(&value), sizeof(T));
    return value;
  }

  std::string Text() { return std::string(Take(Value<uint64_t>())); }

  template <typename ReadItem>
  void Repeat(ReadItem&& read_item) {
    for (auto count = Value<uint64_t>(); count > 0; --count) read_item();
  }

 private:
  std::string_view Take(uint64_t size) {
    if (size > rest_.size()) {
      Refuse(
          "The library's ROCm kernels are damaged, or were saved by a TVM other than 0.25 "
          "to 0.27. Compile the model again.");
    }
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }

  std::string_view rest_;
};

struct Writer {
  template <typename T>
  void Value(const T& value) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof(T));
  }

  void Count(uint64_t count) { Value(count); }

  void Text(const std::string& text) {
    Count(text.size());
    bytes += text;
  }

  std::string bytes;
};

}  // namespace

SavedModule ReadSavedModule(std::string_view bytes) {
  Reader reader(bytes);
  SavedModule module;
  module.format = reader.Text();
  reader.Repeat([&] {
    KernelSignature& kernel = module.kernels[reader.Text()];
    reader.Text();  // The name once more.
    reader.Repeat([&] { kernel.argument_types.push_back(reader.Value<DLDataType>()); });
    reader.Repeat([&] { kernel.launch_tags.push_back(reader.Text()); });
    reader.Repeat([&] { reader.Value<int32_t>(); });  // Marks for CUDA's tensor maps.
  });
  module.code_object = reader.Text();
  return module;
}

std::string WriteSavedModule(const SavedModule& module) {
  Writer writer;
  writer.Text(module.format);
  writer.Count(module.kernels.size());
  for (const auto& [name, kernel] : module.kernels) {
    writer.Text(name);
    writer.Text(name);
    writer.Count(kernel.argument_types.size());
    for (const DLDataType& type : kernel.argument_types) writer.Value(type);
    writer.Count(kernel.launch_tags.size());
    for (const std::string& tag : kernel.launch_tags) writer.Text(tag);
    writer.Count(0);  // No tensor maps.
  }
  writer.Text(module.code_object);
  return writer.bytes;
}

}  // namespace tvm_miopen::rocm
