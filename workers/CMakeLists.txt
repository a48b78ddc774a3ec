# What runs in a worker. It must never link CUDA.
stoker_add_part(stoker_worker
  SOURCES executor.cpp field_loader.cpp read_ahead.cpp sound_survey.cpp toolkit.cpp user_calls.cpp
          user_listing.cpp user_source.cpp worker.cpp
          values/audio.cpp values/cast.cpp values/column.cpp values/image.cpp values/lazy_value.cpp
          values/npy.cpp values/parse.cpp values/sequence.cpp values/soft_label.cpp values/user.cpp
  USES stoker_ops stoker_datasets stoker_codecs stoker_shm)

add_executable(stoker-worker main.cpp)
target_link_libraries(stoker-worker PRIVATE stoker_worker stoker_warnings)

# The same, for users' worker programs.
stoker_add_library(stoker_worker_library AS worker FILE stoker-worker
  EXPORTS stoker_core stoker_ops stoker_worker)
# A fused multiply-add rounds once instead of twice, which would change bytes between machines.
target_compile_options(stoker_worker_library INTERFACE $<$<COMPILE_LANGUAGE:CXX>:-ffp-contract=off>)
include(${PROJECT_SOURCE_DIR}/cmake/add_worker.cmake)

# What spawns and supervises workers. It knows nothing of pipelines.
stoker_add_part(stoker_pool
  SOURCES event_loop.cpp launcher.cpp placer.cpp pool.cpp process.cpp program.cpp reaper.cpp
          resources.cpp restarts.cpp
  USES stoker_shm Threads::Threads
  PRIVATE Boost::headers ${CMAKE_DL_LIBS})
set_property(SOURCE program.cpp PROPERTY COMPILE_DEFINITIONS STOKER_LIB_TO_BIN="${stoker_lib_to_bin}")
