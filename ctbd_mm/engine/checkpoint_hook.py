"""Checkpoints that survive a kill at any moment, and finding the one to resume from."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mmengine.fileio import LocalBackend, register_backend
from mmengine.hooks import CheckpointHook
from mmengine.runner import Runner
from mmocr.registry import HOOKS

from ctbd_mm.checkpoints import sanitize_checkpoint
from ctbd_mm.io.files import write_atomic


@register_backend('ctbd_atomic')
class _AtomicBackend(LocalBackend):
    """Writes each file in one step, and records removals instead of performing them."""

    def __init__(self) -> None:
        self.outdated: list[Path] = []

    def put(self, obj: bytes, filepath: str | Path) -> None:
        write_atomic(filepath, obj)

    def remove(self, filepath: str | Path) -> None:
        self.outdated.append(Path(filepath))

    rmtree = remove


@HOOKS.register_module()
class SafeCheckpointHook(CheckpointHook):
    """mmengine's ``CheckpointHook``, with its arguments, and three more guarantees.

    A checkpoint holds plain data only, so ``torch.load`` reads it with its check on. It is
    written atomically. An older one is removed only after its successor is on disk.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(backend_args=dict(backend='ctbd_atomic'), **kwargs)

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        sanitize_checkpoint(checkpoint)

    def _save_checkpoint(self, runner: Runner) -> None:
        with self._defer_removals():
            super()._save_checkpoint(runner)

    def _save_best_checkpoint(self, runner: Runner, metrics: dict[str, float]) -> None:
        with self._defer_removals():
            super()._save_best_checkpoint(runner, metrics)

    @contextmanager
    def _defer_removals(self) -> Iterator[None]:
        yield
        current = {self.last_ckpt, getattr(self, 'best_ckpt_path', None)}
        while self.file_backend.outdated:
            path = self.file_backend.outdated.pop()
            # A resumed checkpoint names its own run's best file, which may be in another directory.
            if path.parent == Path(self.out_dir) and str(path) not in current:
                path.unlink(missing_ok=True)
