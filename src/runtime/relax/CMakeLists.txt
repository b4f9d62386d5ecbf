add_tvm_ffi_library(tvm_miopen_ffi allocator.cc entry_points.cc matmul.cc)
