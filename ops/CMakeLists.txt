stoker_add_part(stoker_ops
  SOURCES argument_checker.cpp elements.cpp field_builder.cpp field_builder_images.cpp
          filter_rows.cpp follow.cpp geometry.cpp host_effects.cpp host_pass.cpp mix.cpp plan.cpp
          rotation.cpp value_type.cpp
          auto_augment.cpp batch_ops.cpp cast.cpp center_crop.cpp color_jitter.cpp decode.cpp
          gaussian_blur.cpp normalize.cpp padding.cpp random_crop.cpp random_erasing.cpp random_flip.cpp
          random_grayscale.cpp random_resized_crop.cpp random_solarize.cpp resize.cpp sequence.cpp
          early_check.cpp pipeline.cpp
  USES stoker_core)
