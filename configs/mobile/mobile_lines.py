# The bundled mobile model with the line head that `ctbd` uses, for tools/fit_line_head.py and
# tools/export_mobile.py.
_base_ = 'mobile_train.py'

model = dict(
    type='WordAndLineDetector',
    line_head=dict(
        type='LineHead',
        init_cfg=dict(
            type='CheckedPretrained',
            checkpoint='shipped://drformer_mobile_lines',
            prefix='line_head.',
        ),
    ),
)
