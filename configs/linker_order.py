"""The bundled linker's page order. It learns from true blocks, and leaves the grouping alone."""

_base_ = ['linker_pages.py']

load_from = 'work_dirs/linker_final/linker.safetensors'
model = dict(link_head=dict(learns='order', dropout=0.2))

vary = dict(
    type='VaryLayout',
    tilts=(0, 0, 0.008, 0.02),
    noise=0.05,
    line_rate=0,
    character_rate=0,
    box_rate=0.3,
    padding_rate=0.35,
    missing_unit_rate=0.05,
    no_text_rate=0.1,
    no_look_rate=1,
    sideways_rate=0,
    jitter_rate=0.1,
    stray_rate=0,
    regroup_rate=0.5,
    missing_block_rate=0.25,
)
# The order sees only blocks, so most pages can come as lines, which are much quicker to make.
documents = dict(
    type='GeneratedLayoutDataset',
    line_rate=0.97,
    kinds=dict(
        document=1300,
        slide=130,
        newspaper=150,
        han_document=80,
        vertical_document=80,
        rows=220,
        pictured_page=250,
        stamped_page=220,
        spread=110,
        grid=40,
        numbered_lines=30,
        ruby=20,
    ),
    pipeline=[vary, _base_.pack],
)
comics = {
    **documents,
    'kinds': dict(manga=420, comic=120),
    'pipeline': [{**vary, 'tilts': (0, 0, 0.02, 0.07)}, _base_.pack],
}
others = dict(
    type='GeneratedLayoutDataset',
    line_rate=0.7,
    kinds=dict(
        sign=100,
        ring=10,
        panels=50,
        bubbles=20,
        signpost=90,
        poster=30,
        east_asian=40,
        columns=150,
        form=50,
        ruled_form=15,
        table=40,
        list=10,
        menu=40,
        receipt=40,
    ),
    pipeline=[{**vary, 'tilts': (0, 0.02, 0.08), 'regroup_rate': 0.15}, _base_.pack],
)
real = [_base_.load, {**vary, 'most_units': 450}, _base_.pack]
reports = {**_base_.reports, 'pipeline': real}
newspapers = {**_base_.newspapers, 'pipeline': real}
paragraphs = {**_base_.newspapers, 'pipeline': [real[0], dict(type='CutParagraphs'), *real[1:]]}
train_dataloader = dict(
    batch_size=24,
    dataset=dict(datasets=[documents, comics, others, reports, reports, newspapers, paragraphs]),
)

optim_wrapper = dict(optimizer=dict(lr=4e-3, weight_decay=0.05))
param_scheduler = [
    dict(type='LinearLR', start_factor=0.05, by_epoch=False, end=30),
    dict(type='LinearLR', start_factor=1, end_factor=0.01, by_epoch=False),
]

val_dataloader = dict(
    batch_size=8,
    num_workers=0,
    sampler=dict(type='DefaultSampler', shuffle=False),
    dataset={
        **_base_.reports,
        'ann_file': 'val.json',
        'test_mode': True,
        'pipeline': [dict(type='LoadBlockAnnotations'), dict(type='PackBlockInputs')],
    },
)
val_evaluator, val_cfg = dict(type='ContextualBlockMetric'), dict()
train_cfg = dict(max_iters=10000, val_interval=10000)
custom_hooks = [dict(type='ExportLinkerHook')]
