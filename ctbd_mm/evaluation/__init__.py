"""Scoring. Importing this package registers the metrics with MMOCR, once that is imported."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ctbd_mm.compat import call_after_import
from ctbd_mm.evaluation.counting import score_chains
from ctbd_mm.evaluation.order import score_order

if TYPE_CHECKING:
    from ctbd_mm.evaluation.metric import ContextualBlockMetric
    from ctbd_mm.evaluation.role_metric import RoleMetric

__all__ = ['ContextualBlockMetric', 'RoleMetric', 'score_chains', 'score_order']

_METRIC_MODULES = {
    'ContextualBlockMetric': f'{__name__}.metric',
    'RoleMetric': f'{__name__}.role_metric',
}


def __getattr__(name: str) -> Any:
    if name not in _METRIC_MODULES:
        raise AttributeError(f'module {__name__!r} has no attribute {name!r}')
    return getattr(import_module(_METRIC_MODULES[name]), name)


call_after_import('mmocr.registry', lambda _: list(map(import_module, _METRIC_MODULES.values())))
