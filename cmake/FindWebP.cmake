# libwebp and its demuxer, as the target WebP::Decode. Debian 12 ships no CMake package for them.

find_path(WebP_INCLUDE_DIR webp/demux.h)
find_library(WebP_LIBRARY webp)
find_library(WebP_DEMUX_LIBRARY webpdemux)

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(WebP REQUIRED_VARS WebP_LIBRARY WebP_DEMUX_LIBRARY WebP_INCLUDE_DIR)

if(WebP_FOUND AND NOT TARGET WebP::Decode)
  add_library(WebP::Decode INTERFACE IMPORTED)
  target_include_directories(WebP::Decode INTERFACE ${WebP_INCLUDE_DIR})
  target_link_libraries(WebP::Decode INTERFACE ${WebP_DEMUX_LIBRARY} ${WebP_LIBRARY})
endif()
