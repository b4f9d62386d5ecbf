# The core's C++ tests, built once for each sanitizer. make/core.mk runs them on the simulator.
cmake_minimum_required(VERSION 3.19)
project(tvm_miopen_core_tests LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(ROCM_DIR "" CACHE PATH "The output of `tvm-miopen sim --prefix`")
set(DLPACK_INCLUDE_DIR "" CACHE PATH "The folder that holds dlpack/dlpack.h")
set(DOCTEST_INCLUDE_DIR "" CACHE PATH "The folder that holds doctest/doctest.h")

find_package(Threads REQUIRED)

get_filename_component(repository ../.. ABSOLUTE)
file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS ${repository}/src/core/*.cc)

include_directories(${repository}/src ${repository}/include)
include_directories(SYSTEM ${DLPACK_INCLUDE_DIR} ${DOCTEST_INCLUDE_DIR} ${ROCM_DIR}/include)
add_compile_definitions(__HIP_PLATFORM_AMD__ DATA_DIR="${CMAKE_CURRENT_SOURCE_DIR}/data")
add_compile_options(-Wall -Wextra -g1)
link_directories(${ROCM_DIR}/lib)
link_libraries(Threads::Threads ${CMAKE_DL_LIBS})
add_link_options(LINKER:--allow-shlib-undefined)
set(CMAKE_SKIP_BUILD_RPATH ON)

# Compiling this is the test.
add_library(declarations OBJECT declarations.cc)
target_compile_definitions(declarations PRIVATE __HIP_DISABLE_CPP_FUNCTIONS__)

add_library(test_main OBJECT main.cc loader_address.cc)
target_link_options(test_main INTERFACE LINKER:--wrap=getauxval)

function(add_sanitized_tests name sanitizers stress_calls)
  add_executable(${name} ${core_sources} ${ARGN})
  set_target_properties(${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_compile_options(${name} PRIVATE -fsanitize=${sanitizers} -fno-sanitize-recover=all)
  target_link_options(${name} PRIVATE -fsanitize=${sanitizers} -static-libasan -static-libtsan)
  target_compile_definitions(${name} PRIVATE STRESS_CALLS=${stress_calls})
  target_link_libraries(${name} PRIVATE test_main amdhip64 MIOpen)
endfunction()

add_sanitized_tests(thread_tests thread 100000 threads_test.cc exit_test.cc)
add_sanitized_tests(address_tests address,undefined 8000
  threads_test.cc exit_test.cc c_api_test.cc no_invoker_test.cc plan_file_test.cc)
