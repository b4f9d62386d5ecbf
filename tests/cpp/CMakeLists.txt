cmake_minimum_required(VERSION 3.19)
project(session_tests LANGUAGES CXX)

add_subdirectory(../../examples/deploy_session example)

find_package(Threads REQUIRED)
find_package(tvm_miopen_fix REQUIRED COMPONENTS relax)
add_executable(serve serve.cc)
target_link_libraries(serve PRIVATE tvm_miopen_fix::relax Threads::Threads)
