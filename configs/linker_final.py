"""The bundled linker's last stage of grouping: the mean of the five folds, on all the photos."""

_base_ = ['linker_train.py']

load_from = 'work_dirs/linker_mean.safetensors'

photos, *pages = _base_.train_dataloader.dataset.datasets
photos = {**photos, 'dataset': {**photos.dataset, 'indices': None}, 'times': 5}
# The folds saw mostly photos, so whole pages get more weight.
pages += [_base_.books] * 5 + [_base_.newspapers] * 2
pages += [
    {**generated, 'kinds': dict(stamped_page=300, rows=200)}
    for generated in (_base_.pages_of_words, _base_.pages_of_lines)
]
train_dataloader = dict(batch_size=28, dataset=dict(datasets=[photos, *pages]))
val_dataloader = test_dataloader = dict(dataset=dict(ann_file='val.json', indices=None))

optim_wrapper = dict(optimizer=dict(lr=3e-4))
train_cfg = dict(max_iters=2600, val_interval=2600)
randomness = dict(seed=5)
