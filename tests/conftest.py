import os
import tempfile

import pytest


@pytest.fixture(scope="session", autouse=True)
def private_machine_state():
    """Keep the tests' cache and machine lock apart from the user's, and let MPI run anywhere."""
    with tempfile.TemporaryDirectory(prefix="jf") as folder, pytest.MonkeyPatch.context() as patch:
        patch.setenv("TMPDIR", folder)
        patch.setattr(tempfile, "tempdir", folder)
        patch.setenv("JOULEFRONT_CACHE", os.environ.get("JOULEFRONT_TEST_CACHE", f"{folder}/cache"))
        patch.setenv("OMPI_ALLOW_RUN_AS_ROOT", "1")
        patch.setenv("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1")
        yield


@pytest.fixture
def study(tmp_path):
    from studies import StudyFolder

    folder = tmp_path / "a study"
    folder.mkdir()
    return StudyFolder(folder)
