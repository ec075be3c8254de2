"""These tests compare with transformers on published models: `pip install -e '.[test,torch]'`. Without it they are not collected."""

import importlib.util

if importlib.util.find_spec("torch") is None or importlib.util.find_spec("transformers") is None:
    collect_ignore_glob = ["*.py"]
