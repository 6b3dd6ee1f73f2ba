# From the root of the checkout: conda env create -f environment.yml && conda activate skelgcn
# Where it sees no card, as on a login node, conda takes the torch without CUDA: docs/server.md says what to do.
name: skelgcn
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11,<3.15
  - pytorch>=2.11
  - numpy>=2.0.1
  - scipy>=1.13
  - pandas>=2.2.2
  - jinja2>=3.1.2
  - matplotlib-base>=3.9
  - seaborn-base>=0.13.2
  - pillow>=10
  - pydantic>=2.7
  - safetensors>=0.7
  - pooch>=1.8
  - filelock>=3.13
  - python-isal>=1.7.2
  - joblib>=1.4
  - cloudpickle>=3
  - tqdm>=4.66
  - typer>=0.20
  - jupyterlab>=4
  - ipykernel>=6.29
  - ipython>=8.20
  - ipywidgets>=8.1
  - jupyter_client>=8.6
  - nbformat>=5.10.4
  - papermill>=2.6
  - nbval>=0.11
  - onnx
  - onnxruntime
  - distributed
  - pip
  - pip:
      - --editable .[deploy]  # with onnxscript, which torch needs newer than conda-forge may have it
