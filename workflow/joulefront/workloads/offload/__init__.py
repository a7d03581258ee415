"""The same benchmarks in CUDA and in OpenACC, timed alike."""
