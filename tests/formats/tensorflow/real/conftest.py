"""These tests compare with TensorFlow itself: `pip install -e '.[test,tensorflow]'`. Without it they are not collected."""

import importlib.util
import os

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

if importlib.util.find_spec("tensorflow") is None:
    collect_ignore_glob = ["*.py"]
