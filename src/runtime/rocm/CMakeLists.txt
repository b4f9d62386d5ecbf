add_tvm_ffi_library(tvm_miopen_rocm
  attributes.cc code_object.cc device_api.cc kernel.cc module.cc saved_module.cc timer.cc)
set_target_properties(tvm_miopen_rocm PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)  # Parses tvm-ffi once.
