# Builds the libraries for TVM 0.25 to 0.27. They link to no TVM: `import tvm` has loaded it by then.
# tvm-ffi keeps old binaries working but not the reverse, so the headers should be the oldest.
find_package(Python REQUIRED COMPONENTS Interpreter)
foreach(package tvm tvm_ffi)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c
      "from importlib.util import find_spec; print(*find_spec('${package}').submodule_search_locations)"
    OUTPUT_VARIABLE ${package}_root OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endforeach()
if(NOT EXISTS "${tvm_root}/include/tvm/runtime/vm/vm.h" OR NOT EXISTS "${tvm_ffi_root}/include")
  message(FATAL_ERROR "The headers of apache-tvm and apache-tvm-ffi are missing. Let pip isolate "
                      "the build, or install the build requirements of pyproject.toml.")
endif()

function(add_tvm_ffi_library name)
  add_library(${name} SHARED ${ARGN})
  target_include_directories(${name} SYSTEM PRIVATE
    "${tvm_root}/include" "${tvm_ffi_root}/include" "${PROJECT_SOURCE_DIR}/src/runtime/common/unshipped")
  target_link_libraries(${name} PRIVATE tvm_miopen_core)
  # Inline functions of tvm-ffi differ between its releases, so ours must not mix with TVM's.
  set_target_properties(${name} PROPERTIES
    CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
  target_link_options(${name} PRIVATE LINKER:-z,nodelete)
  install(TARGETS ${name} LIBRARY DESTINATION ${PACKAGE_DIR}/lib)
endfunction()
