"""Building our modules under any default scope, or under none."""

from typing import Any

from mmengine.registry import MODELS as ROOT_MODELS
from mmocr.registry import MODELS


def build_module(config: dict[str, Any]) -> Any:
    """Build a nested config, with its type names resolved in MMOCR's scope unless it sets one."""
    config = config.copy()  # keeps its class: mmdet's modules need a ConfigDict
    config.setdefault('_scope_', 'mmocr')
    return MODELS.build(config)


def register_in_root_registry() -> None:
    """Add our modules to mmengine's registry, which that of every other library falls back to."""
    for name, module in MODELS.module_dict.items():
        if module.__module__.startswith('ctbd_mm.') and name not in ROOT_MODELS.module_dict:
            ROOT_MODELS.register_module(name, module=module)
