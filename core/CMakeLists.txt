stoker_add_part(stoker_core
  SOURCES arguments.cpp batcher.cpp device.cpp dtype.cpp errors.cpp index.cpp json.cpp log.cpp
          pipeline.cpp pipeline_json.cpp random.cpp sampler.cpp shard.cpp state.cpp stats.cpp
          tensor.cpp text.cpp text_file.cpp
  USES fmt::fmt nlohmann_json::nlohmann_json
  PRIVATE spdlog::spdlog)
