# From the project's root: docker build -f deploy/Dockerfile -t stream-shield:0.3.0 .
ARG PYTHON_IMAGE=python:3.11-slim-bookworm

FROM ${PYTHON_IMAGE} AS build
RUN apt-get update && apt-get install --yes --no-install-recommends gcc libc6-dev
WORKDIR /src
COPY LICENSE README.md constraints.txt pyproject.toml ./
COPY schemas schemas
COPY stream_shield stream_shield
# The build hook compiles the engine.
RUN HATCH_BUILD_HOOKS_ENABLE=true python -m pip wheel --no-deps --wheel-dir wheels .
RUN python -m venv --without-pip /opt/stream-shield
RUN python -m pip --python /opt/stream-shield/bin/python install --constraint constraints.txt wheels/*.whl

FROM ${PYTHON_IMAGE}
COPY --from=build /opt/stream-shield /opt/stream-shield
ENV PATH=/opt/stream-shield/bin:$PATH PYTHONUNBUFFERED=1
USER 10001:10001
ENTRYPOINT ["stream-shield"]
CMD ["run"]
