site_name: regformula
theme:
  name: readthedocs
hooks:
  - docs/run_vignettes.py
exclude_docs: |
  *.py
  __pycache__/
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options:
              warn_unknown_params: false
              warnings: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            heading_level: 3
validation:
  anchors: warn
nav:
  - index.md
  - Guide:
      - formulas.md
      - comparing.md
      - robust.md
      - kinds.md
      - selecting.md
      - validating.md
      - after-selection.md
      - output.md
      - saved-models.md
      - scikit-learn.md
      - large-data.md
  - Vignettes:
      - vignettes/publisher.md
      - vignettes/infants.md
      - vignettes/surgical_unit.md
      - vignettes/porting.md
      - vignettes/noise.md
  - Reference:
      - coming-from-r.md
      - criteria.md
      - messy-data.md
      - limits.md
      - accuracy.md
      - performance.md
      - api.md
      - architecture.md
