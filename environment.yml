name: lesson-kit
channels:
  - conda-forge
dependencies:
  - python=3.13
  - pip
  - pip:
      - -e .
