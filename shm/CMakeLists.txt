stoker_add_part(stoker_shm
  SOURCES channel.cpp item_store.cpp lane_messages.cpp private_descriptor.cpp ring_set.cpp
          ring_writer.cpp segment.cpp slot_area.cpp
  USES stoker_pipeline
  PRIVATE Boost::headers)
set_property(SOURCE channel.cpp PROPERTY COMPILE_DEFINITIONS STOKER_VERSION="${PROJECT_VERSION}")

# What the daemon and its clients say to each other.
stoker_add_part(stoker_protocol FOLDERS protocol USES stoker_shm stoker_events)
