stoker_add_part(stoker_core
  SOURCES arguments.cpp batcher.cpp datum.cpp device.cpp dtype.cpp encoding.cpp errors.cpp
          index.cpp json.cpp
          listed_column.cpp log.cpp order.cpp permutation.cpp pipeline_json.cpp
          random.cpp sampler.cpp shard.cpp state.cpp stats.cpp subset.cpp tensor.cpp text.cpp
          text_file.cpp token_batcher.cpp token_count.cpp token_window.cpp weights.cpp
  USES fmt::fmt nlohmann_json::nlohmann_json
  PRIVATE spdlog::spdlog)
