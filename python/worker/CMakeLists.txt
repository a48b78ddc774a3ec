# stoker._worker, which makes an interpreter a worker program. It must never link CUDA.

nanobind_add_module(stoker_python_worker NB_SUPPRESS_WARNINGS NB_DOMAIN stoker
  module.cpp functions.cpp heartbeat.cpp stream.cpp values.cpp)
target_link_libraries(stoker_python_worker PRIVATE stoker_worker stoker_warnings)
target_link_options(stoker_python_worker PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(stoker_python_worker PROPERTIES
  OUTPUT_NAME _worker LIBRARY_OUTPUT_DIRECTORY ${package}
  UNITY_BUILD ${STOKER_UNITY} UNITY_BUILD_BATCH_SIZE 0)
install(TARGETS stoker_python_worker LIBRARY DESTINATION . COMPONENT stoker_python EXCLUDE_FROM_ALL)
add_dependencies(stoker_python stoker_python_worker)
