"""These tests need PyTorch itself: `pip install -e '.[test,torch]'`. Without it they are not collected."""

import importlib.util

if not all(map(importlib.util.find_spec, ("torch", "onnxscript", "transformers"))):
    collect_ignore_glob = ["*.py"]
