stoker_add_part(stoker_base
  FOLDERS math system tensor text
  USES fmt::fmt nlohmann_json::nlohmann_json
  PRIVATE spdlog::spdlog)

# A part of its own, since workers have no event loop.
stoker_add_part(stoker_events FOLDERS events USES stoker_base Threads::Threads PRIVATE Boost::headers)

# For `stoker`, `stokerd` and the cache's settings. It links no other part, since `stoker` has only the shared library.
stoker_add_part(stoker_flags FOLDERS flags PRIVATE fmt::fmt)
