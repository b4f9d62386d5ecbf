import pytest


@pytest.fixture(scope="session", autouse=True)
def spare_the_users_model_cache(tmp_path_factory):
    """Processes that the tests start inherit the variable too."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TVM_MIOPEN_MODEL_CACHE", str(tmp_path_factory.mktemp("models")))
        yield
