stoker_add_part(stoker_test_samples
  SOURCES samples.cpp ../data/codecs/pictures.cpp
  USES stoker_loader stoker_test_support JPEG::JPEG PNG::PNG ZLIB::ZLIB)
add_dependencies(stoker_test_samples stoker-worker)

stoker_add_test(loader
  SOURCES assembly_test.cpp drawn_test.cpp error_limit_test.cpp export_test.cpp forecast_test.cpp
          loader_test.cpp sequence_test.cpp stats_test.cpp
  USES stoker_test_samples stoker_test_processes)
# It calls a deleter through DLPack's own struct, of which the library has a copy under another name.
target_compile_options(test_loader PRIVATE $<$<CXX_COMPILER_ID:Clang>:-fno-sanitize=function>)
