# What a user writes. ROCM_PATH names the simulator's folder.
set(USE_ROCM ON)
set(USE_ROCBLAS ON)
set(USE_MIOPEN ON)
include("${FIX_SOURCE_DIR}/cmake/TVMMIOpenFix.cmake")

# The wheel that TVM's source comes from lacks a header, and libbacktrace's build files.
include_directories("${FIX_SOURCE_DIR}/tools/relay_rocm/include")
set(USE_LIBBACKTRACE OFF)

# The rest only shortens the build.
foreach(option USE_AOT_EXECUTOR USE_PROFILER USE_RANDOM USE_RPC USE_GTEST)
  set(${option} OFF)
endforeach()
add_compile_options(-O0)
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 16)
