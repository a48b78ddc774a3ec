stoker_add_test(sources FOLDERS . USES stoker_sources)
