# The side library for TVM 0.14 to 0.19. TVM's C API stays undefined until a TVM loads it.
add_library(tvm_miopen_relay SHARED
  control.cc
  conv_forward.cc
  entry_points.cc
  faults.cc
  kernel_loader.cc
  matmul.cc
  packed_function.cc
  session.cc
  session_worker.cc
  softmax.cc
  streams.cc
  tvm_versions.cc)
set_target_properties(tvm_miopen_relay PROPERTIES
  CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON UNITY_BUILD ON)
target_link_libraries(tvm_miopen_relay PRIVATE tvm_miopen_core)
install(TARGETS tvm_miopen_relay DESTINATION ${PACKAGE_DIR}/lib)
install(FILES ${PROJECT_SOURCE_DIR}/include/tvm_miopen_relay.h DESTINATION ${PACKAGE_DIR}/include)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(tvm_miopen_fixConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES
  ${PROJECT_SOURCE_DIR}/cmake/package/tvm_miopen_fixConfig.cmake
  ${CMAKE_CURRENT_BINARY_DIR}/tvm_miopen_fixConfigVersion.cmake
  register_at_start.cc
  DESTINATION ${PACKAGE_DIR}/lib/cmake/tvm_miopen_fix)
