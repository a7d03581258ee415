channels:
  - conda-forge
dependencies:
  - python >=3.11
  - mpich >=4.3
  - mpi4py >=4.1
  - beautifulsoup4 >=4.13
  - jinja2 >=3.1
  - matplotlib-base >=3.8
  - msgspec >=0.19
  - numpy >=2.0
  - pandas >=2.2
  - pyarrow >=16
  - pydantic >=2.7
  - pylatexenc >=2.10
  - pyoxigraph >=0.5
  - pyyaml >=6
  - rdflib >=7.1
  - rich >=13.7
  - scipy >=1.13
  - tabulate >=0.9
  - typer >=0.15
  - pip
  - pip:  # conda-forge has no pymarc, and only version 1 of bibtexparser
      - bibtexparser>=2.1
      - oxrdflib>=0.5
      - pymarc>=5.2
      - shfmt-py>=4.2
variables:
  MPICH_CC: cc  # its mpicc names conda's own compiler, which is not installed
