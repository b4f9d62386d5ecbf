file(GLOB session_sources CONFIGURE_DEPENDS session/*.cc)
add_tvm_ffi_library(tvm_miopen_ffi allocator.cc context_symbols.cc entry_points.cc faults.cc layer.cc
  ${session_sources})
set_target_properties(tvm_miopen_ffi PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)  # Parses tvm-ffi once.
target_link_libraries(tvm_miopen_ffi PRIVATE ${CMAKE_DL_LIBS})
install(FILES ${PROJECT_SOURCE_DIR}/include/tvm_miopen_session.h DESTINATION ${PACKAGE_DIR}/include)
install(FILES ${PROJECT_SOURCE_DIR}/cmake/package/RelaxTarget.cmake
  DESTINATION ${PACKAGE_DIR}/lib/cmake/tvm_miopen_fix)
