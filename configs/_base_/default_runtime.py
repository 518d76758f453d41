default_scope = 'mmocr'
custom_imports = dict(
    imports=[
        'ctbd_mm.datasets',
        'ctbd_mm.engine',
        'ctbd_mm.evaluation',
        'ctbd_mm.models',
        'ctbd_mm.visualization',
    ]
)
runner_type = 'BlockRunner'
env_cfg = dict(
    cudnn_benchmark=False,
    mp_cfg=dict(mp_start_method='fork', opencv_num_threads=0),
    dist_cfg=dict(backend='nccl'),  # gloo where there is no GPU
)
randomness = dict(seed=0)

# Iteration-based configs set by_epoch=False in `checkpoint` and in `log_processor`.
default_hooks = dict(
    logger=dict(type='LoggerHook', interval=50),
    checkpoint=dict(type='SafeCheckpointHook', interval=1, max_keep_ckpts=2),
)
log_processor = dict(type='LogProcessor', window_size=50, by_epoch=True)
visualizer = dict(
    type='BlockVisualizer', name='visualizer', vis_backends=[dict(type='LocalVisBackend')]
)
log_level = 'INFO'

load_from = None
resume = False
