stoker_add_part(stoker_datasets
  SOURCES byte_reader.cpp cache.cpp cache_folder.cpp cell_numbers.cpp cifar.cpp cifar_batch.cpp
          class_names.cpp crc32c.cpp csv_rows.cpp data_file.cpp delimited.cpp file_set.cpp idx.cpp
          image_folder.cpp image_tree.cpp inflate.cpp json_lines.cpp manifest.cpp manifest_index.cpp
          npy.cpp npy_header.cpp omissions.cpp
          path_pattern.cpp pickle.cpp progress.cpp record_framing.cpp
          recordio.cpp row_source.cpp shard_listing.cpp shard_source.cpp source.cpp split_names.cpp storage.cpp
          storage_guard.cpp bare_tokens.cpp cache_file.cpp class_folders.cpp excerpts.cpp
          file_numbers.cpp file_pairing.cpp image_names.cpp tar_links.cpp tar_samples.cpp
          zero_runs.cpp
          stored_array.cpp table.cpp tar.cpp tf_example.cpp tfrecord.cpp tokens.cpp value.cpp
          webdataset.cpp
          cell_classes.cpp cell_files.cpp csv_cells.cpp decimal_mark.cpp file_list.cpp
          label_list.cpp manifest_columns.cpp manifest_text.cpp table_layout.cpp
  USES stoker_core
  PRIVATE Threads::Threads ZLIB::ZLIB)
target_compile_definitions(stoker_datasets PRIVATE ZLIB_CONST)
