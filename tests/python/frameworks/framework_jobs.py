"""Runs each framework with Stoker's loaders and with PyTorch's, and compares the results."""

import gc
import itertools
import logging
import os
import pickle
import warnings

import accelerate
import lightning
import pytest
import torch
import torch.distributed as dist
import transformers
from lightning.fabric.plugins.environments import TorchElasticEnvironment
from lightning.pytorch.callbacks import ModelCheckpoint

from tests.python.frameworks.jobs import job, manifest
from tests.python.frameworks.models import (
    Line,
    Rows,
    TorchLoader,
    from_dataset,
    from_pipeline,
    from_torch,
    pictures,
    pipeline,
    rows,
    sentences,
)
from tests.python.package import st

# isort: split
import stoker.accelerate
import stoker.transformers
from stoker.torch import DataLoader

logging.disable(logging.INFO)
warnings.simplefilter("ignore")
gc.freeze()  # The frameworks collect garbage often, which would walk all that was imported.


def from_all(value):
    values = [value] * (dist.get_world_size() if dist.is_initialized() else 1)
    if dist.is_initialized():
        dist.all_gather_object(values, value)
    return values


def steps_of(model):
    """The samples of each step, whichever rank had them."""
    return [sorted(itertools.chain(*step)) for step in zip(*from_all(model.seen), strict=True)]


def epochs_of(source, count, rank=0, world=1):
    with DataLoader(source, workers=1, shard=(rank, world)) as loader:
        return [[batch["ids"].tolist() for batch in loader] for _ in range(count)]


def with_accelerate(make, count, shuffle=False, kind=accelerate.Accelerator, **config):
    torch.manual_seed(0)
    config = accelerate.DataLoaderConfiguration(**config)
    accelerator = kind(cpu=True, gradient_accumulation_steps=2, dataloader_config=config)
    line, loader = Line(), make(count, 4, shuffle)
    next(iter(loader))
    steps = 2 * len(loader)
    optimizer = torch.optim.SGD(line.parameters(), 0.1)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: 1 - step / (steps + 1))
    model, optimizer, loader, schedule = accelerator.prepare(line, optimizer, loader, schedule)
    log = [len(loader), loader.total_batch_size]
    for epoch in range(3):
        loader.set_epoch(epoch)
        for batch in accelerator.skip_first_batches(loader, 1) if epoch == 2 else loader:
            with accelerator.accumulate(model):
                accelerator.backward(model(**batch)["loss"])
                optimizer.step()
                schedule.step()
                optimizer.zero_grad()
            gathered = accelerator.gather_for_metrics(batch["ids"]).tolist()
            log.append((gathered, accelerator.sync_gradients, schedule.get_last_lr()))
    if kind is stoker.accelerate.Accelerator:
        assert isinstance(loader.base_dataloader, DataLoader)
    return log, line.seen, line.weight.tolist()


@job()
def accelerate_with_pipelines(rank):
    for count, config in [(9, {}), (21, {}), (16, {}), (3, {}), (11, {"split_batches": True})]:
        expected = with_accelerate(from_torch, count, **config)
        assert with_accelerate(from_pipeline, count, **config) == expected, (count, config)

    # A state, alone or together with skip_first_batches, resumes with the next batch.
    accelerator = accelerate.Accelerator(cpu=True)
    loader = accelerator.prepare(from_pipeline(29, 4, shuffle=True))
    accelerator.register_for_checkpointing(loader)
    loader.set_epoch(3)
    whole = []
    for batch in loader:
        whole.append(accelerator.gather_for_metrics(batch["ids"]).tolist())
        if len(whole) == 2:
            accelerator.save_state("saved")
    assert sorted(itertools.chain(*whole)) == list(range(29))
    for skipped in (0, 2):
        accelerator.load_state("saved")
        rest = accelerator.skip_first_batches(loader, skipped) if skipped else loader
        assert [accelerator.gather_for_metrics(b["ids"]).tolist() for b in rest] == whole[2:]

    unprepared = from_pipeline(16, 4)
    assert len(list(unprepared)) == len(unprepared) == 2
    with pytest.raises(st.Error, match="prepare the loader before its first loop"):
        accelerator.prepare(unprepared)
    unprepared = from_pipeline(16, 4)
    assert len(unprepared) == 4
    with pytest.raises(st.Error, match=r"pass the loader to accelerator\.prepare"):
        list(unprepared)
    dist.barrier()


@job()
def accelerate_with_datasets(rank):
    for config in ({}, {"use_seedable_sampler": True}, {"split_batches": True}):
        expected = with_accelerate(from_torch, 21, True, **config)
        for kind in (accelerate.Accelerator, stoker.accelerate.Accelerator):
            assert with_accelerate(from_dataset, 21, True, kind, **config) == expected, config
    dist.barrier()


class Module(lightning.LightningModule):
    def __init__(self, make=None, estimates=True):
        super().__init__()
        self.estimates = estimates
        self.line, self.gathered, self.validated, self.make = Line(), [], [], make

    def train_dataloader(self):
        return self.make()

    def training_step(self, batch):
        return self.line(batch["ids"], batch["labels"])["loss"]

    def validation_step(self, batch):
        self.log(
            "loss",
            self.line(batch["ids"], batch["labels"])["loss"],
            sync_dist=True,
            batch_size=len(batch["ids"]),
        )
        self.gathered.append(sorted(self.all_gather(batch["ids"]).flatten().tolist()))

    def on_validation_end(self):
        self.validated.append(self.current_epoch)

    def predict_step(self, batch):
        return batch["ids"].tolist()

    def configure_optimizers(self):
        optimizer = torch.optim.SGD(self.parameters(), 0.1)
        steps = max(self.trainer.estimated_stepping_batches, 1) if self.estimates else 10
        schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0.1, steps)
        return [optimizer], [{"scheduler": schedule, "interval": "step"}]


def lightning_trainer(**keywords):
    world = int(os.environ.get("WORLD_SIZE", 1))
    quiet = dict.fromkeys(["logger", "enable_progress_bar", "enable_model_summary"], False)
    keywords = {"max_epochs": 2, "enable_checkpointing": "callbacks" in keywords} | keywords
    environment = TorchElasticEnvironment()
    plugins = [environment] if world > 1 else []
    return lightning.Trainer(accelerator="cpu", devices=world, plugins=plugins, **quiet, **keywords)


def with_lightning(make, shuffle=False, in_hook=False, **keywords):
    lightning.seed_everything(3)
    module = Module(lambda: make(21, 4, shuffle))
    trainer = lightning_trainer(accumulate_grad_batches=2, **keywords)
    trainer.fit(module, None if in_hook else module.make(), make(11, 4))
    predictions = trainer.predict(module, make(5, 1))
    assert sorted(itertools.chain(*itertools.chain(*from_all(predictions)))) == list(range(5))
    trainer.validate(module, make(5, 1), verbose=False)
    numbers = [*module.line.weight.tolist(), trainer.callback_metrics["loss"].item()]
    return steps_of(module.line), module.gathered, pytest.approx(numbers)


def is_same(ours, theirs):
    return ours[:2] == theirs[:2] and ours[2].expected == theirs[2]


@job()
def lightning_with_pipelines(rank):
    # Without RANK, the first loaders are made for one rank, as when Lightning starts the others.
    def early(*arguments):
        saved = os.environ.pop("RANK")
        loader = from_pipeline(*arguments)
        os.environ["RANK"] = saved
        return loader

    def in_order(count, size, shuffle=False):
        sampler = torch.utils.data.DistributedSampler(rows(count), 2, rank, shuffle=False)
        return TorchLoader(rows(count), size, sampler=sampler if count == 21 else None)

    ours = with_lightning(early)
    expected = with_lightning(in_order)
    assert is_same(ours, expected), (ours, expected)
    assert is_same(with_lightning(from_pipeline, in_hook=True), expected)
    dist.barrier()


@job()
def lightning_with_datasets(rank):
    expected = with_lightning(from_torch, True)
    for in_hook in (False, True):
        assert is_same(with_lightning(from_dataset, True, in_hook), expected)
    dist.barrier()


def assert_lightning_resumes(make):
    """From checkpoints after each step, after each validation and after each epoch."""
    folder = f"checkpoints {make.__name__}"
    kinds = {"step": {"every_n_train_steps": 1}, "val": {"save_on_train_epoch_end": False}}
    kinds["epoch"] = {"save_on_train_epoch_end": True, "every_n_epochs": 1, "monitor": "loss"}
    savers = [
        ModelCheckpoint(folder, f"{name}-{{step}}", save_top_k=-1, **keywords)
        for name, keywords in kinds.items()
    ]
    lightning.seed_everything(3)
    whole = Module()
    lightning_trainer(max_epochs=3, callbacks=savers).fit(whole, make(), from_torch(2, 1))
    assert whole.validated == [0, 0, 1, 2]  # The first is the sanity check.
    (first, _, _) = sorted(int(name[9:-5]) for name in os.listdir(folder) if name[0] == "v")
    places = [("step", 1), ("step", first), ("val", first), ("epoch", first), ("step", first + 1)]
    # Asking for the number of steps changes the order in which Lightning restores a loader.
    for (name, step), estimates in itertools.product(places, (False, True)):
        lightning.seed_everything(3)
        resumed, file = Module(estimates=estimates), f"{folder}/{name}-step={step}.ckpt"
        lightning_trainer(max_epochs=3).fit(resumed, make(), from_torch(2, 1), ckpt_path=file)
        assert resumed.line.seen == whole.line.seen[step:], (name, step, estimates)
    return whole.line.seen


@job()
def lightning_resumes_pipelines(rank):
    def by_size():
        return from_pipeline(21, 4, shuffle=True)

    def by_tokens():
        return DataLoader(sentences(), workers=1)

    assert_lightning_resumes(by_size)
    epochs = epochs_of(sentences(), 3, rank, 2)
    assert len({len(epoch) for epoch in epochs}) > 1
    assert assert_lightning_resumes(by_tokens) == list(itertools.chain(*epochs))
    dist.barrier()


@job()
def lightning_resumes_datasets(rank):
    assert_lightning_resumes(lambda: from_dataset(21, 4, shuffle=True))
    dist.barrier()


@job(world=1)
def lightning_overfits_predicts_and_sends_a_pipeline(rank):
    module, loader = Module(), pickle.loads(pickle.dumps(from_pipeline(21, 4, shuffle=True)))
    lightning_trainer(overfit_batches=1, limit_val_batches=0).fit(module, loader)
    assert module.line.seen == [[0, 1, 2, 3]] * 2
    assert next(iter(loader))["ids"].tolist() != [0, 1, 2, 3]
    assert lightning_trainer().predict(module, from_pipeline(3, 2)) == [[0, 1], [2]]


@job()
def fabric(rank):
    environment = TorchElasticEnvironment()
    fabric = lightning.Fabric(accelerator="cpu", devices=2, plugins=[environment])
    fabric.launch()

    def gathered(loader, epochs=2):
        loader = fabric.setup_dataloaders(loader)
        assert (len(loader), len(loader.dataset), loader.batch_size) == (3, 21, 4)
        steps = [fabric.all_gather(batch["ids"]) for _ in range(epochs) for batch in loader]
        return [sorted(step.flatten().tolist()) for step in steps]

    assert gathered(from_pipeline(21, 4)) == gathered(from_torch(21, 4))
    loader = from_pipeline(21, 4, shuffle=True)
    whole = gathered(loader, 3)
    loader.set_epoch(1)
    next(iter(fabric.setup_dataloaders(loader)))
    fabric.save("saved", {"loader": loader})
    loader = from_pipeline(21, 4, shuffle=True)
    fabric.load("saved", {"loader": loader})
    assert gathered(loader) == whole[4:]
    assert gathered(from_dataset(21, 4, True)) == gathered(from_torch(21, 4, True))
    dist.barrier()


def with_trainer(kind, train, val, resume=None, model=Line, **keywords):
    keywords = {"num_train_epochs": 2, "gradient_accumulation_steps": 2} | keywords
    arguments = transformers.TrainingArguments(
        "saved",
        use_cpu=True,
        ddp_backend="gloo" if "RANK" in os.environ else None,
        per_device_train_batch_size=2,
        per_device_eval_batch_size=4,
        learning_rate=0.1,
        save_steps=1,
        save_strategy="no" if resume else "steps",
        disable_tqdm=True,
        **keywords,
    )
    line = model()
    trainer = kind(line, arguments, train_dataset=train, eval_dataset=val)
    trainer.train(resume and f"saved/checkpoint-{resume}")
    from_all(None)
    if val is None:
        return line.seen
    result = trainer.predict(val)
    assert result.predictions.tolist() == list(range(11))
    assert trainer.evaluate()["eval_loss"] == result.metrics["test_loss"]
    return line.seen, line.weight.tolist(), result.metrics["test_loss"]


def assert_trainer_takes_pipelines():
    class Overriding(transformers.Trainer):
        def get_train_dataloader(self):
            return self.accelerator.prepare(from_pipeline(21, 2))

        def get_eval_dataloader(self, dataset=None):
            return self.accelerator.prepare(from_pipeline(11, 4))

    ours, in_order = stoker.transformers.Trainer, {"train_sampling_strategy": "sequential"}
    expected = with_trainer(transformers.Trainer, rows(21), rows(11), **in_order)
    assert with_trainer(ours, pipeline(21), pipeline(11), **in_order) == expected
    assert with_trainer(Overriding, rows(21), rows(11)) == expected

    seen, *results = with_trainer(ours, pipeline(21), pipeline(11))
    half = len(seen) // 2
    assert seen[:half] != seen[half:] != expected[0][half:]
    resumed = with_trainer(ours, pipeline(21), pipeline(11), resume=(half + 1) // 2 + 1)
    assert resumed == (seen[half + 2 :], *results)


@job(world=1)
def trainer_with_pipelines_on_one_rank(rank):
    assert_trainer_takes_pipelines()
    with pytest.raises(st.PipelineError, match="batches of 3, but per_device_train_batch_size"):
        with_trainer(stoker.transformers.Trainer, pipeline(21).batch(3), None)


@job(world=1)
def trainer_with_a_mixture_that_changes(rank):
    a, b = (st.Manifest(manifest(first, rows(first + 50)[first:])) for first in (0, 100))
    for last in ("keep", "rollover"):

        def train(weight, resume=None, last=last):
            mixture = st.Mixture([("a", a, 1), ("b", b, weight)], samples=9)
            mixed = st.Pipeline(mixture).field("ids").field("labels").batch(2, last)
            settings = {"num_train_epochs": 3, "gradient_accumulation_steps": 1}
            return with_trainer(stoker.transformers.Trainer, mixed, None, resume, **settings)

        steps = train(0.25)
        assert train(0.25, resume=8) == steps[8:]
        ids = list(itertools.chain(*steps[:6], *train(4, resume=6)))
        assert len(set(ids)) == len(ids) == sum(map(len, steps))


@job(world=1)
def trainer_keeps_packed_documents_apart(rank):
    class Model(Line):
        def forward(self, input_ids, labels, position_ids, **kwargs):
            assert kwargs["cu_seq_lens_q"].tolist() == [0, 2, 4, 6, 8]
            assert (kwargs["max_length_k"], kwargs["use_cache"]) == (2, False)
            return super().forward(input_ids, labels)

    packed = st.Pipeline(st.Packed(st.Manifest(manifest("pairs", [{"input_ids": [1, 2]}] * 4)), 4))
    packed = packed.field("input_ids").field("labels", from_="input_ids").field("position_ids")
    assert len(with_trainer(stoker.transformers.Trainer, packed, None, model=Model)) == 2


@job()
def trainer_with_pipelines(rank):
    assert_trainer_takes_pipelines()
    epochs = epochs_of(sentences().seed(42), 4, rank, 2)
    assert len({len(epoch) for epoch in epochs[:3]}) > 1
    stream = list(itertools.chain(*epochs))[: 3 * len(epochs[0])]
    settings = {"num_train_epochs": 3, "gradient_accumulation_steps": 1}
    for step in (0, len(stream) - 3):
        seen = with_trainer(
            stoker.transformers.Trainer, sentences(), None, step or None, **settings
        )
        assert seen == stream[step:]
    dist.barrier()


@job()
def trainer_with_datasets(rank):
    class Checked(stoker.transformers.Trainer):
        def get_resumed_dataloader(self, *arguments):
            rest = super().get_resumed_dataloader(*arguments)
            assert isinstance(rest.base_dataloader, DataLoader)
            return rest

    for resume in (None, 4):
        expected = with_trainer(transformers.Trainer, rows(21), rows(11), resume)
        assert with_trainer(Checked, rows(21), rows(11), resume) == expected
    dist.barrier()


@job()
def frameworks_with_aspect_groups(rank):
    def grouped():
        return DataLoader(pictures().shuffle().batch(2), workers=1)

    accelerator = accelerate.Accelerator(cpu=True, gradient_accumulation_steps=100)
    loader, gathered, syncs = accelerator.prepare(grouped()), [], []
    for batch in loader:
        with accelerator.accumulate():
            gathered.append(accelerator.gather_for_metrics(batch["ids"]).tolist())
            syncs.append(accelerator.sync_gradients)
        assert len(set(from_all(batch["image"].shape))) == 1
    assert sorted(itertools.chain(*gathered)) == list(range(11))
    assert syncs == [False] * 4 + [True]
    loader.set_epoch(0)
    rest = accelerator.skip_first_batches(loader, 2)
    assert [accelerator.gather_for_metrics(b["ids"]).tolist() for b in rest] == gathered[2:]

    ours, settings = stoker.transformers.Trainer, {"gradient_accumulation_steps": 1}
    seen, *results = with_trainer(ours, pictures(), pictures(), **settings)
    assert seen == list(
        itertools.chain(*epochs_of(pictures().shuffle().seed(42).batch(2, "even"), 2, rank, 2))
    )
    assert with_trainer(ours, pictures(), pictures(), 7, **settings) == (seen[7:], *results)

    whole, saver = (
        Module(),
        ModelCheckpoint("steps", "{step}", save_top_k=-1, every_n_train_steps=3),
    )
    lightning_trainer(callbacks=[saver], limit_val_batches=0).fit(whole, grouped())
    assert set(itertools.chain(*steps_of(whole.line)[5:])) == set(range(11))
    resumed = Module()
    lightning_trainer(limit_val_batches=0).fit(resumed, grouped(), ckpt_path="steps/step=3.ckpt")
    assert resumed.line.seen == whole.line.seen[3:]
    dist.barrier()


@job()
def accelerate_and_trainer_with_streams(rank):
    def run(kind, make, state=None, **config):
        accelerator = kind(cpu=True, dataloader_config=accelerate.DataLoaderConfiguration(**config))
        loader, log, states = accelerator.prepare(make(Rows(21), 4)), [], []
        assert isinstance(loader.base_dataloader, make)
        if state is not None:
            loader.load_state_dict(state)
        for epoch in range(0 if state is None else 1, 3):
            loader.set_epoch(epoch)
            for batch in accelerator.skip_first_batches(loader, 1) if epoch == 2 else loader:
                gathered = accelerator.gather_for_metrics(batch["ids"]).tolist()
                log.append((epoch, gathered, accelerator.gradient_state.end_of_dataloader))
                if epoch == 1 and make is DataLoader:
                    states.append((len(log), loader.state_dict()))
        return log, states

    for config in ({}, {"dispatch_batches": False}, {"split_batches": True}):
        expected, _ = run(accelerate.Accelerator, TorchLoader, **config)
        ours, states = run(stoker.accelerate.Accelerator, DataLoader, **config)
        assert ours == expected, config
        for taken, state in states[:-1]:
            rest, _ = run(stoker.accelerate.Accelerator, DataLoader, state, **config)
            assert rest == expected[taken:], (config, taken)

    for resume in (None, 4):
        expected = with_trainer(transformers.Trainer, Rows(21), None, resume, max_steps=6)
        ours = with_trainer(stoker.transformers.Trainer, Rows(21), None, resume, max_steps=6)
        assert ours == expected != []
    dist.barrier()


@job()
def lightning_with_streams(rank):
    def run(make):
        lightning.seed_everything(3)
        module, streams = Module(), [make(Rows(n, divides=True), 4) for n in (22, 10)]
        lightning_trainer(accumulate_grad_batches=2).fit(module, *streams)
        return module.line.seen, module.gathered, module.line.weight.tolist()

    assert run(DataLoader) == run(TorchLoader)
    assert_lightning_resumes(lambda: DataLoader(Rows(22, divides=True), 4))
    dist.barrier()
