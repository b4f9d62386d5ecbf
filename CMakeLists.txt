cmake_minimum_required(VERSION 3.19)
project(tvm_miopen_fix VERSION ${SKBUILD_PROJECT_VERSION} LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_INSTALL_RPATH "$ORIGIN")
add_compile_options(-Wall -Wextra)

# Everything is installed inside the Python package.
set(PACKAGE_DIR tvm_miopen_fix)

add_subdirectory(src/core)
add_subdirectory(src/python)
add_subdirectory(src/runtime/contrib/miopen)
include(cmake/TvmFfiLibrary.cmake)
add_subdirectory(src/runtime/relax)
add_subdirectory(src/runtime/rocm)

# The simulator is built where it is used, against the headers of the MIOpen that it downloads.
install(DIRECTORY src/sim/ DESTINATION ${PACKAGE_DIR}/sim/native)
