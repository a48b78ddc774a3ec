stoker_add_test(codecs
  SOURCES jpeg_test.cpp pictures.cpp png_test.cpp
  USES stoker_codecs JPEG::JPEG PNG::PNG ZLIB::ZLIB)

# Lets the Python tests call the codecs directly.
add_executable(codec_server codec_server.cpp)
target_link_libraries(codec_server PRIVATE stoker_codecs stoker_warnings)

add_executable(write_avif write_avif.cpp)
target_link_libraries(write_avif PRIVATE stoker_codec_libraries stoker_base stoker_warnings)
