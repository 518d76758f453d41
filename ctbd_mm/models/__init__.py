"""Models. Importing this package registers them with MMOCR and mmengine."""

from ctbd_mm.migrations import register_removed_modules
from ctbd_mm.models.backbones.ppocr import PPOCRBackbone
from ctbd_mm.models.contextual_block_detector import ContextualBlockDetector
from ctbd_mm.models.data_preprocessor import BlockDataPreprocessor
from ctbd_mm.models.detectors.base import UnitSource
from ctbd_mm.models.detectors.bottom_up import CRAFTDetector, LINKDetector
from ctbd_mm.models.detectors.detr import DETRUnitSource
from ctbd_mm.models.detectors.dq_detr import DQDETR
from ctbd_mm.models.detectors.mmocr_source import MMOCRUnitSource
from ctbd_mm.models.detectors.word_and_line_detector import WordAndLineDetector
from ctbd_mm.models.heads.base import LinkHead, LinkPrediction
from ctbd_mm.models.heads.bottom_up_heads import CRAFTHead, LINKHead
from ctbd_mm.models.heads.cute_head import CUTEHead
from ctbd_mm.models.heads.dq_detr_head import DQDETRHead
from ctbd_mm.models.heads.drformer_head import DRFormerHead
from ctbd_mm.models.heads.line_head import LineHead
from ctbd_mm.models.heads.linker_head import LinkerHead
from ctbd_mm.models.heads.mean_shift_head import MeanShiftHead
from ctbd_mm.models.layout.role_classifier import RoleClassifier
from ctbd_mm.models.matching import LinkTargets
from ctbd_mm.models.registry import register_in_root_registry
from ctbd_mm.models.units import UnitBatch, Units

__all__ = [
    'DQDETR',
    'BlockDataPreprocessor',
    'CRAFTDetector',
    'CRAFTHead',
    'CUTEHead',
    'ContextualBlockDetector',
    'DETRUnitSource',
    'DQDETRHead',
    'DRFormerHead',
    'LINKDetector',
    'LINKHead',
    'LineHead',
    'LinkHead',
    'LinkPrediction',
    'LinkTargets',
    'LinkerHead',
    'MMOCRUnitSource',
    'MeanShiftHead',
    'PPOCRBackbone',
    'RoleClassifier',
    'UnitBatch',
    'UnitSource',
    'Units',
    'WordAndLineDetector',
]

register_removed_modules()
register_in_root_registry()
