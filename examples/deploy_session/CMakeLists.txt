cmake_minimum_required(VERSION 3.19)
project(run_session LANGUAGES CXX)

find_package(tvm_miopen_fix REQUIRED COMPONENTS relax)

add_executable(run_session run_session.cc)
target_link_libraries(run_session PRIVATE tvm_miopen_fix::relax)
