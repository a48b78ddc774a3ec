stoker_add_part(stoker_codecs
  SOURCES image_decoder.cpp image_format.cpp jpeg.cpp jpeg_decompressor.cpp jpeg_scans.cpp png.cpp
          png_reader.cpp
  USES stoker_core
  PRIVATE JPEG::JPEG PNG::PNG)
