find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)

foreach(name core rocm)
  pybind11_add_module(_${name} NO_EXTRAS ${name}_module.cc)
  target_link_libraries(_${name} PRIVATE tvm_miopen_core)
  set_target_properties(_${name} PROPERTIES INSTALL_RPATH "$ORIGIN/lib")
  install(TARGETS _${name} LIBRARY DESTINATION ${PACKAGE_DIR})
endforeach()
