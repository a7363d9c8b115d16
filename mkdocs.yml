site_name: taskfit
site_description: Classify texts and extract fields from a description or a few examples, on a CPU
site_dir: build/site
exclude_docs: "*.py\n__pycache__/"
hooks: [docs/hooks.py]

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]

nav:
  - Overview: index.md
  - Quickstart: quickstart.md
  - How to:
      - Classify: classify.md
      - Extract: extract.md
      - From a survey to a report: count.md
      - Check and improve: improve.md
      - Use the page: page.md
      - Bring your files: files.md
      - Deploy: deploy.md
  - How it works: method.md
  - Results: results.md
  - Benchmarks: benchmarks.md
  - Research:
      - Train a generator: research/training.md
      - AMAL: research/amal.md
      - HYPTER: research/hypter.md
  - Reference:
      - Python: reference/python.md
      - Command line: reference/cli.md
      - HTTP: reference/http.md
      - Saved formats: reference/formats.md
      - Recipe keys: reference/recipes.md
      - Limits: reference/limits.md
  - Changelog: changelog.md
  - Contributing: contributing.md
  # The hook adds the model cards.

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_options: { warn_missing_types: false, warn_unknown_params: false }
            filters: ["!^_"]
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
