stoker_add_test(codecs
  SOURCES jpeg_test.cpp pictures.cpp png_test.cpp
  USES stoker_codecs JPEG::JPEG PNG::PNG ZLIB::ZLIB)
