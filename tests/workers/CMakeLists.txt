stoker_add_test(workers
  SOURCES backoff_test.cpp machine_test.cpp placer_test.cpp pool_test.cpp read_ahead_test.cpp
          restarts_test.cpp
  USES stoker_pool stoker_worker)
