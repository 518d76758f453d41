"""The bundled linker's first stage: generated layouts alone. It needs no data."""

_base_ = ['_base_/default_runtime.py']

model = dict(
    type='ContextualBlockDetector',
    link_head=dict(type='LinkerHead', checkpoint=None, dropout=0.1, learns='blocks'),
)

pack = dict(type='PackLayout')
loose = dict(type='VaryLayout', noise=0.07, no_look_rate=0.5, upside_down_rate=0.12)
signs_and_forms = dict(
    type='GeneratedLayoutDataset',
    kinds=dict(
        sign=500,
        ring=120,
        panels=170,
        bubbles=60,
        signpost=100,
        poster=130,
        foreign_notice=120,
        east_asian=130,
        upright_menu=200,
        columns=110,
        book=130,
        form=430,
        ruled_form=320,
        han_form=410,
        table=40,
        list=110,
        menu=35,
        receipt=30,
        map=800,
    ),
    pipeline=[loose, pack],
)
# Only their colors separate these blocks.
plates = {
    **signs_and_forms,
    'kinds': dict(plates=200),
    'pipeline': [{**loose, 'no_look_rate': 0}, pack],
}

printed = {
    **loose,
    'most_units': 130,
    'tilts': (0, 0, 0, 0.01, 0.04),
    'noise': 0.04,
    'line_rate': 0,
    'box_rate': 0.3,
    'sideways_rate': 0,
    'no_text_rate': 0.07,
    'no_look_rate': 0.65,
}
pages_of_words = dict(
    type='GeneratedLayoutDataset',
    kinds=dict(
        document=300,
        slide=40,
        newspaper=25,
        rows=200,
        grid=50,
        comic=25,
        manga=40,
        han_document=15,
        vertical_document=15,
        drop_cap=60,
        numbered_lines=70,
        ruby=50,
        pieces=60,
        both_directions=90,
    ),
    pipeline=[printed, pack],
)
pages_of_lines = dict(
    type='GeneratedLayoutDataset',
    line_rate=1,
    kinds=dict(
        document=300,
        pictured_page=60,
        slide=50,
        newspaper=30,
        rows=80,
        comic=20,
        manga=130,
        han_document=80,
        vertical_document=30,
        drop_cap=30,
        numbered_lines=50,
        ruby=40,
        poster=50,
    ),
    pipeline=[{**printed, 'padding_rate': 0.4, 'character_rate': 0, 'fragment_rate': 0.1}, pack],
)
generated = [signs_and_forms, plates, pages_of_words, pages_of_lines]

train_dataloader = dict(
    batch_size=16,
    num_workers=0,
    sampler=dict(type='InfiniteSampler', shuffle=True),
    dataset=dict(type='mmengine.ConcatDataset', datasets=generated),
)

optim_wrapper = dict(
    optimizer=dict(type='MuonAdamW', lr=3e-3, betas=(0.92, 0.98), weight_decay=0.1),
    clip_grad=dict(max_norm=1.0),
)
param_scheduler = [
    dict(type='LinearLR', start_factor=0.05, by_epoch=False, end=60),
]
train_cfg = dict(type='IterBasedTrainLoop', max_iters=2000)
default_hooks = dict(logger=dict(interval=100), checkpoint=dict(by_epoch=False, interval=500))
log_processor = dict(by_epoch=False, window_size=100)
