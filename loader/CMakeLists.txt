stoker_add_part(stoker_loader
  FOLDERS .
  USES stoker_pool stoker_protocol stoker_worker stoker_gpu_collate)
set_property(SOURCE system.cpp PROPERTY COMPILE_DEFINITIONS STOKER_VERSION="${PROJECT_VERSION}")

# The library that users link. The public symbols are all in these three parts.
stoker_add_library(stoker AS stoker FILE stoker
  EXPORTS stoker_base stoker_pipeline stoker_loader)
add_dependencies(stoker stoker-worker)
