stoker_add_part(stoker_sources
  FOLDERS sources storage
  USES stoker_pipeline stoker_codecs
  PRIVATE Threads::Threads ZLIB::ZLIB)
target_compile_definitions(stoker_sources PRIVATE ZLIB_CONST)
target_link_libraries(stoker_sources PRIVATE ISAL::isal Protozero::protozero)

stoker_add_part(stoker_codecs
  FOLDERS codecs
  USES stoker_base
  PRIVATE stoker_codec_libraries Boost::headers)
