stoker_add_part(stoker_shm
  SOURCES channel.cpp private_descriptor.cpp ring_set.cpp ring_writer.cpp segment.cpp
  USES stoker_core
  PRIVATE Boost::headers)
set_property(SOURCE channel.cpp PROPERTY COMPILE_DEFINITIONS STOKER_VERSION="${PROJECT_VERSION}")
