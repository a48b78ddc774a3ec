# What runs in a worker. It must never link CUDA.
stoker_add_part(stoker_worker FOLDERS program user wrappers
  USES stoker_sources stoker_codecs stoker_shm)

add_executable(stoker-worker main.cpp)
target_link_libraries(stoker-worker PRIVATE stoker_worker stoker_warnings)

if(TARGET stoker_arrow)
  add_dependencies(stoker-worker stoker_arrow)
endif()

# The same, for users' worker programs.
stoker_add_library(stoker_worker_library AS worker FILE stoker-worker
  EXPORTS stoker_base stoker_pipeline stoker_worker)
# A fused multiply-add rounds once instead of twice, which would change bytes between machines.
target_compile_options(stoker_worker_library INTERFACE $<$<COMPILE_LANGUAGE:CXX>:-ffp-contract=off>)
include(${PROJECT_SOURCE_DIR}/cmake/add_worker.cmake)

# What spawns and supervises workers. It knows nothing of pipelines.
stoker_add_part(stoker_pool
  FOLDERS pool
  USES stoker_shm stoker_events
  PRIVATE Boost::headers ${CMAKE_DL_LIBS})
set_property(SOURCE pool/program.cpp
  PROPERTY COMPILE_DEFINITIONS STOKER_LIB_TO_BIN="${stoker_lib_to_bin}")
