# From the root of the repository: micromamba create -f environment.yml (or conda env create -f environment.yml)
name: tensor-graph-explorer
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11
  - anywidget>=0.11
  - cramjam>=2.8
  - huggingface_hub>=1
  - ipywidgets>=8.1
  - jupyterlab>=4.2
  - markupsafe>=3
  - matplotlib-base>=3.9
  - numpy>=2.0
  - pillow>=11.1
  - pygraphviz>=2
  - pysoundfile>=0.13
  - python-graphviz>=0.20
  - safetensors>=0.4
  - tqdm>=4.67
  - vl-convert-python>=1.8
  - pip
  - pip:
      - --editable .[onnxruntime]  # with the other dependencies, such as onnx, from PyPI
