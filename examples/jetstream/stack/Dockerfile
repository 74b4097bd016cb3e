FROM python:3.12-bookworm
WORKDIR /stack
RUN git clone --depth=1 https://github.com/AI-Hypercomputer/maxtext \
 && git clone --depth=1 https://github.com/AI-Hypercomputer/JetStream
RUN cd maxtext && bash setup.sh MODE=stable DEVICE=tpu \
 && pip install -e . -e ../JetStream -r ../JetStream/benchmarks/requirements.in
RUN { for project in maxtext JetStream; do echo "$project $(git -C $project rev-parse HEAD)"; done; pip freeze; } >manifest.txt
