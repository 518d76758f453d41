# Trains the bundled mobile model further on one CPU core. docs/drformer_mobile.md has the commands.
_base_ = '../drformer_mobile.py'

model = dict(
    detector=dict(head=dict(ignored_overlap='iou', num_denoising=20)),
    link_head=dict(visual_dropout=0.3),
    true_unit_rate=0,
    unit_jitter=0,
)

# Debian's fonts; docs/drformer_mobile.md lists the packages.
font_root = '{{$FONT_ROOT:/usr/share/fonts}}'
opentype = """
    allerta apropal bebas-neue cabin cherrybomb comic-neue courier-prime dancingscript dosis
    ebgaramond havana jura kaushanscript league-spartan lobster lobstertwo national-park ocr-b
    play quattrocento roboto sortsmill yanone-kaffeesatz urw-base35/C059-Bold.otf
    urw-base35/NimbusRoman-Bold.otf urw-base35/NimbusRoman-Regular.otf
    urw-base35/NimbusSans-Bold.otf urw-base35/NimbusSans-Regular.otf
    urw-base35/NimbusSansNarrow-Bold.otf urw-base35/P052-Bold.otf urw-base35/URWBookman-Demi.otf
    urw-base35/URWGothic-Demi.otf urw-base35/Z003-MediumItalic.otf
"""
truetype = """
    adf averia-gwf beteckna blankenburg cabinsketch comfortaa dejavu dustin eurofurence
    fonts-oldstandard humor-sans isabella kristi lato leckerli-one liberation open-sans quicksand
    roadgeek roboto routed-gothic staypuft summersby tomsontalks vollkorn
"""
fonts = [f'{font_root}/opentype/{family}' for family in opentype.split()]
fonts += [f'{font_root}/truetype/{family}' for family in truetype.split()]

train_pipeline = [
    dict(type='LoadBlockImage'),
    dict(type='LoadBlockAnnotations'),
    dict(
        type='RandomCollage',
        size=448,
        long_sides=(400, 1000),
        pasted=4,
        generated=1,
        paragraph_rate=0.04,
        sign_rate=0.08,
        fonts=fonts,
        chinese_fonts=[f'{font_root}/truetype/{family}' for family in ('wqy', 'arphic-gbsn00lp')],
    ),
    dict(type='PackBlockInputs'),
]
# The last 100 photos of train.json are the fold on which settings are chosen.
train_dataloader = dict(dataset=dict(indices=951, pipeline=train_pipeline))
val_dataloader = dict(dataset=dict(ann_file='train.json', indices=-100))
test_dataloader = val_dataloader

optim_wrapper = dict(
    accumulative_counts=2,
    optimizer=dict(type='MuonAdamW', lr=7e-4, betas=(0.92, 0.98)),
    paramwise_cfg=dict(
        custom_keys={'backbone': dict(lr_mult=0.5)}, norm_decay_mult=0, bias_decay_mult=0
    ),
)
# The hook sets the learning rate and ends the run.
custom_hooks = [dict(type='CPUBudgetHook', seconds=6600, warm_up=0.01, cool_down=0.8)]
param_scheduler = None
train_cfg = dict(max_iters=10**6, val_interval=10**6)
