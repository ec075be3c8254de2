import os

import pytest

from explorer.course import minilm
from explorer.course.hub import HubUnreachableError


@pytest.fixture(scope="session")
def minilm_folder(tmp_path_factory):
    """A cache that holds MiniLM. CI always downloads it; elsewhere the user's own cache is used."""
    with pytest.MonkeyPatch.context() as patch:
        if os.environ.get("CI"):
            patch.setenv("TGX_MODELS", str(tmp_path_factory.mktemp("models")))
        try:
            minilm.VOCABULARY.fetch()
            return minilm.MODEL.fetch().parent
        except HubUnreachableError as error:
            pytest.skip(str(error))
