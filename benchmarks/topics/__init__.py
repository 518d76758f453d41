"""Each topic defines ``build_rows(options)``, and ``RUNS_ON_GPU`` if it supports CUDA."""
