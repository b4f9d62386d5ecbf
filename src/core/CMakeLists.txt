# The core, as a library of its own. It needs DLPack's header, of which tvm-ffi has a copy.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter)
find_package(Threads REQUIRED)
execute_process(
  COMMAND ${Python_EXECUTABLE} -c
          "import importlib.util as u; print(u.find_spec('tvm_ffi').submodule_search_locations[0])"
  OUTPUT_VARIABLE tvm_ffi_dir OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
set(public_include_dir ${PROJECT_SOURCE_DIR}/include)

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS *.cc)
add_library(tvm_miopen_core SHARED ${core_sources})
target_include_directories(tvm_miopen_core PUBLIC ${public_include_dir} ${PROJECT_SOURCE_DIR}/src)
target_include_directories(tvm_miopen_core SYSTEM PUBLIC ${tvm_ffi_dir}/include)
target_link_libraries(tvm_miopen_core PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
# Its exit, fork and thread handlers must outlive a dlclose.
target_link_options(tvm_miopen_core PRIVATE LINKER:-z,nodelete)
# One translation unit builds fastest, and lets the warm path be inlined.
set_target_properties(tvm_miopen_core PROPERTIES
  CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

install(TARGETS tvm_miopen_core LIBRARY DESTINATION ${PACKAGE_DIR}/lib)
install(FILES ${public_include_dir}/tvm_miopen.h DESTINATION ${PACKAGE_DIR}/include)
