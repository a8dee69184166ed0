from tests.node.desks.conftest import firm

__all__ = ["firm"]
