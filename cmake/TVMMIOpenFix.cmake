# Builds tvm-miopen-fix into libtvm and libtvm_runtime, in the place of TVM's MIOpen and rocBLAS
# modules. At the end of TVM's config.cmake:
#
#   set(USE_ROCM ON)
#   include(/path/to/tvm-miopen-fix/cmake/TVMMIOpenFix.cmake)
include_guard(GLOBAL)

if(CMAKE_VERSION VERSION_LESS 3.19)
  message(FATAL_ERROR "tvm-miopen-fix needs CMake 3.19 or later, and this is ${CMAKE_VERSION}.")
endif()

function(_tvm_miopen_check_tvm_version)
  set(header "${CMAKE_CURRENT_SOURCE_DIR}/include/tvm/runtime/c_runtime_api.h")
  set(version "of an unknown version")
  if(EXISTS "${header}")
    file(STRINGS "${header}" definition REGEX "^#define TVM_VERSION ")
    if(definition MATCHES "\"(([0-9]+\\.[0-9]+).*)\"")
      set(version "${CMAKE_MATCH_1}")
      if(CMAKE_MATCH_2 VERSION_GREATER_EQUAL 0.14 AND CMAKE_MATCH_2 VERSION_LESS_EQUAL 0.19)
        return()
      endif()
    endif()
  endif()
  message(FATAL_ERROR
    "tvm-miopen-fix builds into TVM 0.14 to 0.19, and this TVM is ${version}. "
    "TVM 0.25 and later need no rebuild: install the Python package beside them.")
endfunction()

# Leaves the folder in USE_ROCM, because TVM itself does not look in the distribution's folders.
function(_tvm_miopen_find_rocm)
  if(NOT USE_ROCM)
    message(FATAL_ERROR
      "tvm-miopen-fix needs TVM's ROCm runtime, but USE_ROCM is off. "
      "Put set(USE_ROCM ON) in config.cmake, before the line that includes this module.")
  endif()
  string(TOUPPER "${USE_ROCM}" switch)
  if(switch MATCHES "^(1|ON|Y|YES|TRUE)$")
    set(folders $ENV{ROCM_PATH} ${ROCM_PATH} /opt/rocm ${CMAKE_SYSTEM_PREFIX_PATH})
    list(REMOVE_DUPLICATES folders)
  else()
    set(folders "${USE_ROCM}")
  endif()
  foreach(folder IN LISTS folders)
    if(EXISTS "${folder}/include/hip/hip_runtime_api.h")
      set(USE_ROCM "${folder}" PARENT_SCOPE)
      return()
    endif()
  endforeach()
  list(JOIN folders ", " searched)
  message(FATAL_ERROR
    "tvm-miopen-fix found no ROCm: include/hip/hip_runtime_api.h is not under ${searched}. "
    "Install HIP's development files, or name their folder with set(USE_ROCM /path/to/rocm).")
endfunction()

# Writes a source that includes all those of `folder`: it builds faster, and inlines the warm path.
function(_tvm_miopen_join_sources folder joined)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${folder}/*.cc")
  list(JOIN sources "\"\n#include \"" includes)
  file(CONFIGURE OUTPUT "${joined}" CONTENT "#include \"${includes}\"\n" @ONLY)
endfunction()

function(_tvm_miopen_replace_sources)
  get_filename_component(root "${CMAKE_CURRENT_FUNCTION_LIST_DIR}" DIRECTORY)
  set(core "${CMAKE_CURRENT_BINARY_DIR}/tvm_miopen_fix/core.cc")
  set(entry_points "${CMAKE_CURRENT_BINARY_DIR}/tvm_miopen_fix/entry_points.cc")
  _tvm_miopen_join_sources("${root}/src/core" "${core}")
  _tvm_miopen_join_sources("${root}/src/runtime/contrib/miopen" "${entry_points}")
  set_source_files_properties("${core}" "${entry_points}" PROPERTIES
    INCLUDE_DIRECTORIES "${root}/include;${root}/src"
    COMPILE_OPTIONS "-fvisibility=hidden;-fvisibility-inlines-hidden"
    SKIP_PRECOMPILE_HEADERS ON
    SKIP_UNITY_BUILD_INCLUSION ON)

  get_target_property(sources tvm_runtime_objs SOURCES)
  list(FILTER sources EXCLUDE REGEX "src/runtime/contrib/(miopen|rocblas)/")
  # Ours come last, so that they are initialised after the kernel loader that they wrap.
  set_property(TARGET tvm_runtime_objs PROPERTY SOURCES ${sources} "${core}" "${entry_points}")
  message(STATUS "Build with MIOpen support from tvm-miopen-fix: ${root}")
endfunction()

_tvm_miopen_check_tvm_version()
_tvm_miopen_find_rocm()
# TVM reads config.cmake first and defines its targets last.
cmake_language(DEFER CALL _tvm_miopen_replace_sources)
