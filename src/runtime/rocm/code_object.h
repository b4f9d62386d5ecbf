// A library's kernels, loaded on each device when that device first needs one.
#ifndef TVM_MIOPEN_ROCM_CODE_OBJECT_H_
#define TVM_MIOPEN_ROCM_CODE_OBJECT_H_

#include <map>
#include <mutex>
#include <string>

namespace tvm_miopen::rocm {

class CodeObject {
 public:
  explicit CodeObject(std::string image) : image_(std::move(image)) {}
  CodeObject(const CodeObject&) = delete;
  CodeObject& operator=(const CodeObject&) = delete;
  ~CodeObject();

  const std::string& image() const { return image_; }

  // A hipFunction_t for `device`, which must be current. Safe from any thread.
  void* Function(int device, const std::string& name);

 private:
  void* Load(int device) const;

  const std::string image_;
  std::mutex mutex_;
  std::map<int, void*> modules_;  // By device.
};

}  // namespace tvm_miopen::rocm

#endif  // TVM_MIOPEN_ROCM_CODE_OBJECT_H_
