# Which client gets which rows. It does no I/O, so tests and the fuzzer drive it directly.
stoker_add_part(stoker_daemon FOLDERS sharing USES stoker_pool stoker_protocol)

# It must never link CUDA, nor the loader.
add_executable(stokerd
  configuration.cpp listen_socket.cpp main.cpp metrics.cpp server.cpp service.cpp status.cpp)
target_compile_definitions(stokerd PRIVATE STOKER_VERSION="${PROJECT_VERSION}")
target_link_libraries(stokerd
  PRIVATE stoker_daemon stoker_flags Boost::headers CLI11::CLI11 stoker_warnings)
add_dependencies(stokerd stoker-worker)
# Parsers for flags and HTTP take long to optimise, and hardly ever run.
set_source_files_properties(configuration.cpp metrics.cpp status.cpp
  PROPERTIES COMPILE_OPTIONS -O0)
