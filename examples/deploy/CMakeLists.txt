cmake_minimum_required(VERSION 3.19)
project(run_model LANGUAGES CXX)

set(TVM_HOME "$ENV{TVM_HOME}" CACHE PATH "TVM's source folder")
option(SIDE_LIBRARY "Link the fix, for a TVM that was built without it" OFF)
find_library(TVM_RUNTIME tvm_runtime HINTS "${TVM_HOME}/build" REQUIRED)

add_executable(run_model run_model.cc)
target_compile_features(run_model PRIVATE cxx_std_17)
target_compile_definitions(run_model PRIVATE "DMLC_USE_LOGGING_LIBRARY=<tvm/runtime/logging.h>")
target_include_directories(run_model SYSTEM PRIVATE
  "${TVM_HOME}/include" "${TVM_HOME}/3rdparty/dlpack/include" "${TVM_HOME}/3rdparty/dmlc-core/include")
target_link_libraries(run_model PRIVATE "${TVM_RUNTIME}")

if(SIDE_LIBRARY)
  find_package(tvm_miopen_fix REQUIRED)
  target_link_libraries(run_model PRIVATE tvm_miopen_fix::relay)
endif()
