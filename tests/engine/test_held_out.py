import json
import shutil

from short_runs import load_short_config

from ctbd_mm.engine import jobs

BEST = {
    'default_hooks.checkpoint.save_best': 'block/LA',
    'default_hooks.checkpoint.rule': 'greater',
}


def test_save_best_validates_on_held_out_training_images(few_scenes, tmp_path):
    runner = jobs.run_training(load_short_config(few_scenes, tmp_path, BEST))
    train, val, test = (
        [loader.dataset.get_data_info(i)['img_path'] for i in range(len(loader.dataset))]
        for loader in (runner.train_dataloader, runner.val_dataloader, runner.test_dataloader)
    )
    listed = json.loads((few_scenes / 'train.json').read_text())['data_list']
    assert train + val == [str(few_scenes / image['img_path']) for image in listed]
    assert len(val) == 1 and all('val_' in path for path in test)
    assert len(list(tmp_path.glob('best_*.pth'))) == 1


def test_separate_validation_split_is_unchanged(few_scenes, tmp_path):
    directory = shutil.copytree(few_scenes, tmp_path / 'data')
    shutil.copy(directory / 'val.json', directory / 'test.json')
    options = {**BEST, 'test_dataloader.dataset.ann_file': 'test.json'}
    cfg = load_short_config(directory, tmp_path, options)
    jobs.hold_out_validation(cfg)
    assert cfg.val_dataloader.dataset.ann_file == 'val.json'
    assert 'indices' not in cfg.train_dataloader.dataset
