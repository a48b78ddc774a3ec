find_package(XxHash REQUIRED)
find_package(Zstd REQUIRED)
stoker_add_part(stoker_sources
  FOLDERS listings sources storage
  USES stoker_pipeline stoker_codecs
  PRIVATE stoker_flags Deflate::deflate Threads::Threads XxHash::xxhash ZLIB::ZLIB Zstd::zstd)
target_compile_definitions(stoker_sources PRIVATE ZLIB_CONST)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  set_property(SOURCE storage/cache/page_hash_avx2.cpp PROPERTY COMPILE_OPTIONS -mavx2 -O2)
endif()
# libcurl and libcrypto are loaded when a URL is first read, so only their headers are used here.
target_include_directories(stoker_sources SYSTEM PRIVATE ${CURL_INCLUDE_DIRS} ${OPENSSL_INCLUDE_DIR})
target_link_libraries(stoker_sources PRIVATE ${CMAKE_DL_LIBS})
if(ISAL_FOUND AND Protozero_FOUND)
  target_link_libraries(stoker_sources PRIVATE ISAL::isal Protozero::protozero)
  target_compile_definitions(stoker_sources PRIVATE STOKER_WITH_TFRECORD)
else()
  message(STATUS "Stoker: no libisal-dev or libprotozero-dev, so TFRecord files will be refused")
  set_property(SOURCE sources/shards/tf_example.cpp sources/shards/tf_objects.cpp
    PROPERTY HEADER_FILE_ONLY ON)
endif()
if(Yaml_FOUND)
  target_link_libraries(stoker_sources PRIVATE Yaml::yaml)
  set_property(SOURCE sources/yaml_text.cpp PROPERTY COMPILE_DEFINITIONS STOKER_WITH_YAML)
else()
  message(STATUS "Stoker: no libyaml-dev, so datasets that a README.md or a data.yaml describes will be refused")
endif()

set_property(SOURCE sources/tables/arrow_module.cpp PROPERTY COMPILE_DEFINITIONS
  STOKER_ARROW_MODULE="${stoker_modules}/arrow.so" STOKER_BIN_TO_LIB="${stoker_bin_to_lib}")
if(TARGET stoker_arrow_libraries)
  add_subdirectory(arrow)
endif()

stoker_add_part(stoker_codecs
  FOLDERS codecs
  USES stoker_base
  PRIVATE stoker_codec_libraries Boost::headers)
if(STOKER_SANITIZE)  # Such a build is unoptimised, and decoding would take most of its tests' time.
  target_compile_options(stoker_codecs PRIVATE -O1)
endif()
