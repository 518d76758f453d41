"""What mmengine's runner needs to train and test our configs. Importing it registers the parts."""

from ctbd_mm.compat import call_after_import
from ctbd_mm.engine.amp import Bf16OptimWrapper, GPUBf16OptimWrapper
from ctbd_mm.engine.checkpoint_hook import SafeCheckpointHook
from ctbd_mm.engine.collation import collate_blocks
from ctbd_mm.engine.cpu_budget_hook import CPUBudgetHook
from ctbd_mm.engine.export_hook import ExportLinkerHook
from ctbd_mm.engine.initializer import CheckedPretrained
from ctbd_mm.engine.mim_download import patch_mim_download
from ctbd_mm.engine.muon import MuonAdamW
from ctbd_mm.engine.runner import BlockRunner
from ctbd_mm.engine.size_grouping import SizeGroupedTrainLoop

__all__ = [
    'Bf16OptimWrapper',
    'BlockRunner',
    'CPUBudgetHook',
    'CheckedPretrained',
    'ExportLinkerHook',
    'GPUBf16OptimWrapper',
    'MuonAdamW',
    'SafeCheckpointHook',
    'SizeGroupedTrainLoop',
    'collate_blocks',
]

call_after_import('mim.utils.utils', patch_mim_download)
