stoker_add_part(stoker_loader
  SOURCES assembler.cpp batch.cpp batch_layout.cpp check.cpp choose_gpu.cpp cpu_backend.cpp
          daemon_feed.cpp daemon_status.cpp dlpack.cpp
          engine.cpp error_limit.cpp in_process_feed.cpp lease.cpp loader.cpp loader_thread.cpp
          mailbox.cpp misfit.cpp
          open_batch.cpp pages.cpp position.cpp session.cpp settings.cpp system.cpp validate.cpp
  USES stoker_pool stoker_protocol stoker_worker stoker_gpu_collate)
set_property(SOURCE system.cpp PROPERTY COMPILE_DEFINITIONS STOKER_VERSION="${PROJECT_VERSION}")

# The library that users link. The public symbols are all in these three parts.
stoker_add_library(stoker AS stoker FILE stoker EXPORTS stoker_core stoker_ops stoker_loader)
add_dependencies(stoker stoker-worker)
