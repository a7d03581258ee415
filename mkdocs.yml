site_name: joulefront
site_description: Run a parallel code for the least energy within a deadline.
site_dir: build/site
use_directory_urls: false # so that the site also opens from a folder, with no server
strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections, navigation.footer, search.highlight]
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true}
nav:
  - index.md
  - tutorial.md
  - How to:
      - how-to/install.md
      - how-to/tune-a-job.md
      - how-to/run-on-a-cluster.md
      - how-to/past-jobs.md
      - how-to/write-a-study.md
      - how-to/long-runs.md
      - how-to/read-results.md
      - how-to/fix-problems.md
      - how-to/measure-energy.md
      - how-to/speed-up.md
      - how-to/compare.md
      - how-to/bags.md
      - how-to/benchmarks.md
      - how-to/literature.md
  - Reference:
      - glossary.md
      - reference/commands.md
      - reference/config.md
      - reference/tables.md
      - reference/formats.md
      - reference/rules.md
      - reference/benchmarks.md
      - reference/limits.md
      - reference/compatibility.md
  - Methods:
      - methods/decision.md
      - methods/probes.md
      - methods/energy.md
      - methods/isolation.md
      - methods/advice.md
      - methods/bags.md
      - methods/benchmarks.md
      - methods/architecture.md
      - measurements.md
