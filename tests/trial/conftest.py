from tests.runtime.conftest import lab

__all__ = ["lab"]
