stoker_add_test(base FOLDERS . USES stoker_base)
