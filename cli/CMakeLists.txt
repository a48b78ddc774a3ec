# The `stoker` program. It uses the library as any other program would: through the public headers.
stoker_sources_in(sources .)
add_executable(stoker_cli ${sources})
set_target_properties(stoker_cli PROPERTIES OUTPUT_NAME stoker)
target_include_directories(stoker_cli PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(stoker_cli PRIVATE
  stoker_flags stoker CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json PNG::PNG ZLIB::ZLIB
  stoker_warnings)
