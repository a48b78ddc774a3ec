"""No example goes untested."""

from tests.conftest import ROOT
from tests.package.references import exists

EXAMPLES = ROOT / "examples"

# For each file of tests, its tests and the examples that they run.
RUN_BY = {
    "pipeline/ops/test_recipes.py": {
        "test_an_example_loads_and_is_previewed": (
            "cifar.json imagenet_eval.json imagenet_modern.json segmentation.json two_view.json"
        ),
    },
    "pipeline/ops/test_boxes.py": {"test_a_recipe_equals_torchvisions": "detection/*.json"},
    "cli/test_examples.py": {
        "test_the_checkpointed_model_ends_the_same": "checkpoint.cpp",
        "test_the_generated_folder_is_sound": "make_folder/*",
        "test_the_imagenet_file_is_the_training_recipe": "imagenet.json",
        "test_the_training_loop_learns_the_mean_colours": "train_loop.cpp train_step.*",
    },
    "workers/user/test_own_examples.py": {
        "test_solarize_equals_pillow": "own_code/solarize.hpp",
        "test_spirals_lie_on_two_arms": "own_code/spirals.* own_code/worker.cpp",
        "test_translation_pairs_come_with_little_padding": (
            "own_code/sentence_pairs.hpp own_code/translation.cpp"
        ),
    },
    "guides/test_one_import.py": {
        "test_the_hugging_face_trainer": "guides/hugging_face_trainer.py",
        "test_the_imagenet_loop": "guides/imagenet_loop.py",
        "test_the_lightning_module": "guides/lightning_module.py",
        "test_timm_fine_tuning": "guides/timm_fine_tuning.py",
    },
    "guides/test_pretraining.py": {
        "test_pretraining_goes_on_with_other_weights": "guides/pretraining.py",
    },
    "guides/test_programs.py": {
        "test_fine_tuning_learns_the_answers_and_not_the_prompts": "guides/packed_fine_tuning.py",
        "test_aspect_groups_keep_each_picture_with_its_caption": "guides/aspect_groups.py",
        "test_the_detector_learns_the_shapes": "guides/detection.py",
        "test_classification_learns_the_colours": "guides/classification.py",
        "test_each_image_keeps_its_caption": "guides/image_text.py",
        "test_each_mask_lines_up_with_its_image": "guides/segmentation.py",
        "test_inference_writes_each_file_beside_its_own_result": "guides/inference.py",
        "test_two_ranks_count_each_sample_once": "guides/distributed_evaluation.py",
        "test_a_parquet_dataset_gives_each_split_its_photos": "guides/parquet_dataset.py",
        "test_a_generator_feeds_each_photo_with_its_label": "guides/generator.py",
        "test_albumentations_moves_each_mask_with_its_image": "guides/joint_augmentation.py",
        "test_a_streamed_dataset_resumes_from_its_checkpoint": "guides/streamed_dataset.py",
        "test_your_own_data_gives_pillows_pixels": "guides/your_own_data.py",
    },
    "hosts/test_hosts.py": {"test_under_ray_train": "train_ray.py"},
    "libtorch/test_fashion_mnist.py": {
        "test_it_learns_and_a_resumed_run_ends_with_the_same_weights": "libtorch/*.cpp",
    },
    "python/test_torchrun.py": {"test_two_ranks_train_and_resume_as_one": "train_torch.py"},
}


def test_every_example_has_a_test():
    tested = set()
    for file, tests in RUN_BY.items():
        for name, patterns in tests.items():
            assert exists(f"{file}::{name}")
            tested.update(path for each in patterns.split() for path in EXAMPLES.glob(each))
    examples = {path for path in EXAMPLES.rglob("*.*") if path.suffix != ".pyc"}
    assert examples - set(EXAMPLES.rglob("CMakeLists.txt")) == tested
