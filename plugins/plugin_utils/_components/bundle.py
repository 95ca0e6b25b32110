"""Support bundles, which a node must give whatever is wrong with it or with its settings."""

from __future__ import annotations

from .._core.modes import Mode
from .model import Component

COMPONENT = Component("bundle", roles=("bundle",), is_harmless=True, ignores_lock=True, own_mode=Mode.BUNDLE)
