stoker_add_test(shm SOURCES channel_test.cpp ring_test.cpp USES stoker_shm)
