# ROCm and wavetank, for building and running HIP programs with no GPU:
#
#   docker build -t wavetank .
#   docker run --rm -v "$PWD":/work wavetank sh -c \
#       'hipcc --offload-arch=gfx942 program.hip -o program && wavetank run -- ./program'

FROM debian:13-slim

RUN apt-get update \
    && apt-get install --yes --no-install-recommends \
        hipcc libamdhip64-dev libhsa-runtime-dev rocminfo g++ cmake make python3-venv \
    && rm -rf /var/lib/apt/lists/*

COPY LICENSE MANIFEST.in README.md pyproject.toml setup.py /usr/src/wavetank/
COPY native /usr/src/wavetank/native
COPY src /usr/src/wavetank/src
RUN python3 -m venv /opt/wavetank \
    && /opt/wavetank/bin/pip install --no-cache-dir /usr/src/wavetank

ENV PATH=/opt/wavetank/bin:$PATH
ENV HIP_PLATFORM=amd
RUN wavetank doctor

WORKDIR /work
CMD ["bash"]
