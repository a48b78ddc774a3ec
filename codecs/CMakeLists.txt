stoker_add_part(stoker_codecs
  SOURCES audio_decoder.cpp avif.cpp bmp.cpp bmp_runs.cpp content.cpp exif.cpp gif.cpp
          image_decoder.cpp image_format.cpp jpeg.cpp jpeg_decompressor.cpp jpeg_ending.cpp
          jpeg_packer.cpp jpeg_scans.cpp jpeg_stuffing.cpp mpeg_frames.cpp ogg_pages.cpp png.cpp
          png_chunks.cpp png_reader.cpp pnm.cpp row_codec.cpp sound_container.cpp
          sound_file.cpp sound_resampler.cpp tiff.cpp tiff_directory.cpp tiff_reader.cpp
          tiff_samples.cpp upright_codec.cpp webp.cpp
  USES stoker_core
  PRIVATE stoker_codec_libraries Boost::headers)
