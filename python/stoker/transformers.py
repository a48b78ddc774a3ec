"""A Hugging Face Trainer whose batches Stoker loads, from a dataset or from a pipeline."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

import transformers

from stoker._errors import PipelineError
from stoker._pipeline import Pipeline
from stoker._records import State
from stoker._training import settings_of
from stoker.accelerate import with_stoker
from stoker.torch import Batch, DataLoader

__all__ = ["Trainer", "TrainerMixin"]

# Where `train_dataset` comes among the Trainer's positional arguments.
_TRAIN_DATASET = 3

# Models take these as `**kwargs`. Without them, FlashAttention attends across packed documents.
_PACKING = ("cu_seq_lens_q", "cu_seq_lens_k", "max_length_q", "max_length_k", "use_cache")

_MIXTURE_FILE = "mixture_state.json"


class TrainerMixin:
    """Put this before a subclass of the Trainer, as in `class Mine(TrainerMixin, Seq2SeqTrainer)`.

    A pipeline takes the place of a dataset and its collator. The training arguments then set its
    batch size and shuffle it, as they would a dataset.
    """

    args: Any
    accelerator: Any
    train_dataset: Any
    eval_dataset: Any
    label_names: list[str]
    _signature_columns: list[str]

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        self._pipeline_loaders: dict[tuple[Pipeline, bool], Any] = {}
        # The Trainer refuses a training set that has no length, and a pipeline has none as yet.
        given, pipeline = list(arguments), None
        if isinstance(keywords.get("train_dataset"), Pipeline):
            pipeline = keywords.pop("train_dataset")
        elif len(given) > _TRAIN_DATASET and isinstance(given[_TRAIN_DATASET], Pipeline):
            pipeline, given[_TRAIN_DATASET] = given[_TRAIN_DATASET], None
        super().__init__(*given, **keywords)
        if pipeline is not None:
            self.train_dataset = pipeline

    def get_train_dataloader(self) -> Any:
        if isinstance(self.train_dataset, Pipeline):
            return self._load_pipeline(self.train_dataset, is_training=True)
        return with_stoker(self._base.get_train_dataloader())

    def get_resumed_dataloader(self, dataloader: Any, num_batches: int) -> Any:
        return with_stoker(self._base.get_resumed_dataloader(dataloader, num_batches))

    def get_eval_dataloader(self, eval_dataset: Any = None) -> Any:
        source = self.eval_dataset if eval_dataset is None else eval_dataset
        if isinstance(source, str):
            source = self.eval_dataset[source]
        if isinstance(source, Pipeline):
            return self._load_pipeline(source, is_training=False)
        return with_stoker(self._base.get_eval_dataloader(eval_dataset))

    def get_test_dataloader(self, test_dataset: Any) -> Any:
        if isinstance(test_dataset, Pipeline):
            return self._load_pipeline(test_dataset, is_training=False)
        return with_stoker(self._base.get_test_dataloader(test_dataset))

    def _prepare_inputs(self, inputs: Any) -> Any:
        if isinstance(inputs, Batch):
            inputs = self._model_inputs(inputs)
        return self._base._prepare_inputs(inputs)

    def _model_inputs(self, batch: Batch) -> dict[str, Any]:
        """The fields, less those that `remove_unused_columns` would take out of a dataset."""
        if "label" in batch and "labels" not in batch and "labels" in self.label_names:
            raise PipelineError(
                'the model takes "labels", and no collator renames the field "label"; write '
                '.field("labels", from_="label")'
            )
        if not self.args.remove_unused_columns:
            return dict(batch)
        self._base._set_signature_columns_if_needed()
        taken = {*self._signature_columns, *(_PACKING if _PACKING[0] in batch else ())}
        return {name: value for name, value in batch.items() if name in taken}

    def _save_rng_state(self, output_dir: str) -> None:
        """The Trainer resumes by counting batches, which does not say how far each part has got."""
        self._base._save_rng_state(output_dir)
        if self.args.should_save and (loader := self._mixture_loader()) is not None:
            loader.loader.state().save(Path(output_dir, _MIXTURE_FILE))

    def _init_training_state(
        self, max_steps: int, updates: int, epochs: int, checkpoint: str | None, trial: Any
    ) -> tuple[int, int]:
        epoch, step = self._base._init_training_state(max_steps, updates, epochs, checkpoint, trial)
        loader = self._mixture_loader()
        if loader is not None and checkpoint is not None and not self.args.ignore_data_skip:
            file = Path(checkpoint, _MIXTURE_FILE)
            if file.exists():
                loader.load_state_dict(_moved(State.from_file(file), loader, epoch, step))
        return epoch, step

    def _mixture_loader(self) -> Any:
        for (_, is_training), loader in self._pipeline_loaders.items():
            if is_training and loader.loader.state().parts:
                return loader
        return None

    @property
    def _base(self) -> Any:
        return super()

    def _load_pipeline(self, pipeline: Pipeline, *, is_training: bool) -> Any:
        """Keeps the loaders of the Trainer's own pipelines, and the last one of any other."""
        arranged = _arranged(pipeline, self.args, is_training=is_training)
        if (arranged, is_training) not in self._pipeline_loaders:
            own = (
                self.eval_dataset
                if isinstance(self.eval_dataset, dict)
                else {"": self.eval_dataset}
            )
            kept = [
                _arranged(each, self.args, is_training=False)
                for each in own.values()
                if isinstance(each, Pipeline)
            ]
            for old, trains in list(self._pipeline_loaders):
                if trains == is_training and (trains or old not in kept):
                    self._pipeline_loaders.pop((old, trains)).close()
            self._pipeline_loaders[arranged, is_training] = DataLoader(
                arranged,
                workers=self.args.dataloader_num_workers or None,
                device=_device(self.args),
            )
        loader = self.accelerator.prepare(self._pipeline_loaders[arranged, is_training])
        if not is_training:
            loader.set_epoch(0)  # So that all evaluations draw the same random numbers.
        return loader


def _moved(state: State, loader: Any, epoch: int, step: int) -> State:
    """A mixture's state, with its parts as they are, at the step where the Trainer will go on."""
    stride, samples = loader.batch_size * loader.shard.world, loader.loader.samples
    position = step * stride
    if settings_of(loader.loader.pipeline)["last_batch"] == "rollover":
        # The Trainer's epochs are then all as long as the first.
        taken = epoch * (samples // stride) * stride + position
        epoch = (taken + stride - 1) // samples
        position = taken - epoch * samples
        step = -(-position // stride)
    return replace(
        state, epoch=epoch, step=step, position=position, drawn_epoch=epoch, drawn_position=position
    )


def _device(args: Any) -> Any:
    return args.device if args.device.type == "cuda" else "cpu"


def _arranged(pipeline: Pipeline, args: Any, *, is_training: bool) -> Pipeline:
    """The pipeline with what the training arguments say about its order and its batches."""
    settings = settings_of(pipeline)
    size = args.train_batch_size if is_training else args.eval_batch_size
    name = f"per_device_{'train' if is_training else 'eval'}_batch_size"
    if "batch_size" not in settings and not is_training:
        raise PipelineError(
            "batch_tokens: the Trainer gathers evaluation batches of one size from all ranks; "
            f"leave it out of this pipeline, and set {name}"
        )
    if settings.get("batch_size", size) not in (1, size):
        raise PipelineError(
            f"the pipeline has batches of {settings['batch_size']}, but {name} gives {size}; "
            "leave out the pipeline's batch size"
        )
    if "batch_size" in settings:
        pipeline = pipeline.batch(size, "discard" if args.dataloader_drop_last else None)
    if not is_training:
        return pipeline
    if settings["seed"] == 0:
        pipeline = pipeline.seed(args.seed if args.data_seed is None else args.data_seed)
    is_sequential = getattr(args, "train_sampling_strategy", None) == "sequential"
    # A shuffle in blocks is not among the settings, which hold only single values.
    return pipeline if is_sequential or settings.get("shuffle", True) else pipeline.shuffle()


class Trainer(TrainerMixin, transformers.Trainer):  # type: ignore[misc]
    """The Trainer of `transformers`, with Stoker's loaders."""
