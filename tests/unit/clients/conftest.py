from tests.unit.packages.conftest import pin

__all__ = ["pin"]
