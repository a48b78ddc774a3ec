# Finds the codecs' libraries. The target stoker_codec_libraries links them, and defines
# STOKER_WITH_NAME for each optional one that is there.

list(APPEND CMAKE_MODULE_PATH ${CMAKE_CURRENT_LIST_DIR})

find_package(Deflate REQUIRED)
find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)
find_package(ZLIB REQUIRED)
add_library(stoker_codec_libraries INTERFACE)
target_link_libraries(stoker_codec_libraries INTERFACE
  Deflate::deflate JPEG::JPEG PNG::PNG ZLIB::ZLIB)

function(stoker_use_if_found name target package)
  if(${name}_FOUND)
    string(TOUPPER ${name} upper)
    target_link_libraries(stoker_codec_libraries INTERFACE ${target})
    target_compile_definitions(stoker_codec_libraries INTERFACE STOKER_WITH_${upper})
  else()
    message(STATUS "Stoker: no ${package}, so files that need it will be refused")
  endif()
endfunction()

find_package(WebP QUIET)
stoker_use_if_found(WebP WebP::Decode libwebp-dev)
# 4.5 is the first to keep error handlers and a memory limit for each file.
find_package(TIFF 4.5 QUIET)
stoker_use_if_found(TIFF TIFF::TIFF "libtiff-dev 4.5 or later")
find_package(GIF 5.1 QUIET)
stoker_use_if_found(GIF GIF::GIF libgif-dev)
find_package(AVIF 0.11 QUIET)
stoker_use_if_found(AVIF AVIF::avif "libavif-dev 0.11 or later")
find_package(SndFile QUIET)
stoker_use_if_found(SndFile SndFile::sndfile libsndfile1-dev)
