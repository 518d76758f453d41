import pytest
from mmengine import Config

import ctbd_mm
from ctbd_mm.engine.overrides import load_config
from ctbd_mm.errors import InputError


def test_external_config_inherits_bundled_config_by_name(tmp_path):
    (tmp_path / 'mine.py').write_text(
        "_base_ = __import__('ctbd_mm').config_path('drformer_r50_ctw_caf.py')\n"
        'model = dict(link_head=dict(top_k=5))\n'
    )
    head = Config.fromfile(tmp_path / 'mine.py').model.link_head
    assert (head.top_k, head.caf, head.rasa) == (5, True, False)
    assert ctbd_mm.config_path('_base_/pipelines').endswith('configs/_base_/pipelines.py')
    assert load_config('cute_tiny.py').model.link_head.type == 'CUTEHead'
    with pytest.raises(InputError, match='no such config'):
        ctbd_mm.config_path('*.py')
