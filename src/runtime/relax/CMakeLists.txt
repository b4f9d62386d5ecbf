add_tvm_ffi_library(tvm_miopen_ffi entry_points.cc matmul.cc)
