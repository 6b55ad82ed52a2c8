# A worker image for Flink and Dataflow: Beam's own, with boxwright and its libraries installed.
# Both versions must be those of the machine that submits the job.
#   docker build --build-arg PYTHON=3.11 --build-arg BEAM=2.78.0 --tag REGISTRY/boxwright-worker .
ARG PYTHON=3.11
ARG BEAM=2.78.0
FROM apache/beam_python${PYTHON}_sdk:${BEAM}

ARG BEAM
ARG EXTRAS=gcs,hdf5,lance,s3
COPY . /tmp/boxwright
RUN pip install --no-cache-dir "apache-beam==${BEAM}" "/tmp/boxwright[${EXTRAS}]" && rm -r /tmp/boxwright

# The entry point stays Beam's: it fetches the job's files and starts the worker.
