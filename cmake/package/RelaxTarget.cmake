# Defines tvm_miopen_fix::relax. TVM and tvm-ffi are the pip packages in a folder of
# CMAKE_PREFIX_PATH, or else those beside this one.
find_path(TVM_PACKAGES_DIR tvm/lib/libtvm_runtime.so
  HINTS ${CMAKE_PREFIX_PATH} "${CMAKE_CURRENT_LIST_DIR}/../../../.." NO_DEFAULT_PATH
  DOC "The folder that holds the Python packages tvm and tvm_ffi")

function(_tvm_miopen_add_relax_target)
  set(header "${TVM_PACKAGES_DIR}/tvm/include/tvm/runtime/base.h")
  if(EXISTS "${header}")
    file(STRINGS "${header}" version REGEX "^#define TVM_VERSION ")
  endif()
  # Our libraries subclass TVM's C++ classes, so under another release they could crash.
  if(NOT version MATCHES "\"0\\.2[5-7]\\." OR NOT EXISTS "${TVM_PACKAGES_DIR}/tvm_ffi")
    set(tvm_miopen_fix_FOUND FALSE PARENT_SCOPE)
    set(tvm_miopen_fix_NOT_FOUND_MESSAGE "The component relax needs TVM 0.25 to 0.27. Run \
`pip install 'tvm-miopen-fix[tvm]'`, or set TVM_PACKAGES_DIR to the folder with tvm and tvm_ffi."
      PARENT_SCOPE)
    return()
  endif()

  get_filename_component(prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
  # They register functions as they load, last one first, and a program names none of their symbols.
  set(libraries
    "${prefix}/lib/libtvm_miopen_ffi.so"
    "${prefix}/lib/libtvm_miopen_rocm.so"
    "${TVM_PACKAGES_DIR}/tvm/lib/libtvm_runtime.so"
    "${TVM_PACKAGES_DIR}/tvm_ffi/lib/libtvm_ffi.so")
  add_library(tvm_miopen_fix::relax INTERFACE IMPORTED)
  set_target_properties(tvm_miopen_fix::relax PROPERTIES
    INTERFACE_COMPILE_FEATURES cxx_std_17
    INTERFACE_INCLUDE_DIRECTORIES "${TVM_PACKAGES_DIR}/tvm_ffi/include"
    INTERFACE_LINK_LIBRARIES
      "-Wl,--push-state,--no-as-needed;${libraries};-Wl,--pop-state;tvm_miopen_fix::core")
endfunction()

_tvm_miopen_add_relax_target()
