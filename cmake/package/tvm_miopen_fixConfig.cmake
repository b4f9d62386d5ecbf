# find_package(tvm_miopen_fix) gives these targets:
#   tvm_miopen_fix::core   settings, statistics and plan files (tvm_miopen.h)
#   tvm_miopen_fix::relay  the fix for TVM 0.14 to 0.19; link it beside your libtvm_runtime.so
#   tvm_miopen_fix::relax  tvm_miopen_session.h and TVM 0.25 to 0.27; ask for COMPONENTS relax
if("relax" IN_LIST tvm_miopen_fix_FIND_COMPONENTS AND NOT TARGET tvm_miopen_fix::relax)
  include("${CMAKE_CURRENT_LIST_DIR}/RelaxTarget.cmake")
endif()
if(TARGET tvm_miopen_fix::core)
  return()
endif()

get_filename_component(_tvm_miopen_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

add_library(tvm_miopen_fix::core SHARED IMPORTED)
set_target_properties(tvm_miopen_fix::core PROPERTIES
  IMPORTED_LOCATION "${_tvm_miopen_prefix}/lib/libtvm_miopen_core.so"
  INTERFACE_INCLUDE_DIRECTORIES "${_tvm_miopen_prefix}/include")

add_library(tvm_miopen_fix::relay SHARED IMPORTED)
set_target_properties(tvm_miopen_fix::relay PROPERTIES
  IMPORTED_LOCATION "${_tvm_miopen_prefix}/lib/libtvm_miopen_relay.so"
  INTERFACE_LINK_LIBRARIES tvm_miopen_fix::core
  INTERFACE_SOURCES "${CMAKE_CURRENT_LIST_DIR}/register_at_start.cc")

unset(_tvm_miopen_prefix)
