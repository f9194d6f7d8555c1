from tests.store.conftest import location, path, postgres, store  # noqa: F401
