stoker_add_test(workers FOLDERS pool program USES stoker_pool stoker_worker)
