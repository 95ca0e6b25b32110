from tests.unit.stress.simulated import libraries, node

__all__ = ["libraries", "node"]
