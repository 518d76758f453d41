"""Export a network's best weights under one file name, for `BlockLinker` and `ctbd`."""

from collections.abc import Sequence
from pathlib import Path

from mmengine.dist import master_only
from mmengine.hooks import Hook
from mmocr.registry import HOOKS
from safetensors.torch import save

from ctbd_mm.engine.runner import BlockRunner
from ctbd_mm.io.files import write_atomic
from ctbd_mm.linker.model.weights import PREFIX

BEST_SCORE = 'exported_score'
FILE_NAME = 'linker.safetensors'


@HOOKS.register_module()
class ExportLinkerHook(Hook):
    """Write a safetensors file into the work directory after a validation.

    Args:
        best_of: Write only when this metric, or the sum of these, is the highest so far. After the
            first, a metric that the data does not provide counts as 0. The initial weights are
            scored too, so the file is never worse than they were. None writes after every
            validation.
        file_name: The name of the file.
        prefix: The prefix of the state dict keys to export.
    """

    def __init__(
        self,
        best_of: str | Sequence[str] | None = None,
        file_name: str = FILE_NAME,
        prefix: str = PREFIX,
    ) -> None:
        self.file_name, self.prefix = file_name, prefix
        self.best_of = [best_of] if isinstance(best_of, str) else best_of

    @master_only
    def before_train(self, runner: BlockRunner) -> None:
        """Rename a previous run's export, so that a new run does not overwrite it."""
        path = Path(runner.work_dir, self.file_name)
        if runner.iter == 0 and path.exists():
            kept = path.rename(path.with_stem(f'{path.stem}_before_{runner.timestamp}'))
            runner.logger.info(f"Moved the last run's weights to {kept}")

    def before_train_epoch(self, runner: BlockRunner) -> None:
        if self.best_of and runner.iter == 0:
            runner.val_loop.run()

    @master_only
    def after_val_epoch(self, runner: BlockRunner, metrics: dict[str, float]) -> None:
        if self.best_of:
            score = metrics[self.best_of[0]] + sum(metrics.get(key, 0) for key in self.best_of[1:])
            # The message hub is saved in checkpoints, so a resumed run remembers its best.
            if score <= runner.message_hub.get_info(BEST_SCORE, -1.0):
                return
            runner.message_hub.update_info(BEST_SCORE, score)
        weights = runner.bare_model.state_dict()
        path = Path(runner.work_dir, self.file_name)
        write_atomic(
            path, save({k: v.cpu() for k, v in weights.items() if k.startswith(self.prefix)})
        )
        runner.logger.info(f'Wrote {path}')
