stoker_add_test(daemon
  SOURCES exchange_test.cpp torn_test.cpp ../loader/recovery/target.cpp
  USES stoker_daemon stoker_test_device stoker_test_processes)
add_dependencies(test_daemon stokerd)
target_compile_definitions(test_daemon PRIVATE STOKERD="$<TARGET_FILE:stokerd>")
