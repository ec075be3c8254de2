"""These tests compare with LiteRT itself: `pip install -e '.[test,litert]'`. Without it they are not collected."""

import importlib.util
import os

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

if importlib.util.find_spec("ai_edge_litert") is None:
    collect_ignore_glob = ["*.py"]
elif importlib.util.find_spec("tensorflow") is None:
    collect_ignore = ["test_models.py"]
