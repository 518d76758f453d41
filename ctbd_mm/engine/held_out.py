"""Keep the test split out of the choice of the best checkpoint."""

from mmengine.config import Config
from mmengine.logging import print_log

from ctbd_mm.engine.overrides import find_file_datasets, get_annotation_path
from ctbd_mm.errors import InputError
from ctbd_mm.io.annotations import read_annotations

HELD_OUT_RATIO = 0.1


def hold_out_validation(cfg: Config) -> None:
    """If `save_best` would choose on the test file, validate on the last training images."""
    if not (cfg.get('default_hooks', {}).get('checkpoint') or {}).get('save_best'):
        return
    train, val, test = (
        list(find_file_datasets(cfg.get(f'{split}_dataloader')))
        for split in ('train', 'val', 'test')
    )
    tested = {get_annotation_path(part).resolve() for part in test}
    leaks = [p for p in val if 'indices' not in p and get_annotation_path(p).resolve() in tested]
    if not leaks:
        return
    plain = len(train) == len(val) == 1 and 'indices' not in train[0]
    count = len(read_annotations(get_annotation_path(train[0]))) if plain else 0
    if count < 2:
        raise InputError(
            f'{get_annotation_path(leaks[0])}: save_best would choose on the test split; give '
            'val_dataloader and test_dataloader different files'
        )
    held = max(round(HELD_OUT_RATIO * count), 1)
    cfg.val_dataloader = cfg.val_dataloader.copy()  # it may be the very dict of the test split
    cfg.val_dataloader.dataset = {
        **val[0],
        'data_root': train[0].get('data_root'),
        'ann_file': train[0]['ann_file'],
        'indices': -held,
    }
    train[0]['indices'] = count - held
    print_log(f'To choose the best checkpoint, the last {held} training images are held out')
