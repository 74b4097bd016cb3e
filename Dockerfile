# The container action. A release points action.yml at a prebuilt copy; any other ref builds this.

ARG BUILD_IMAGE=rust:1.95-slim-trixie
ARG BASE_IMAGE=debian:trixie-slim


FROM ${BASE_IMAGE} AS runtime
RUN apt-get update \
 && apt-get install --yes --no-install-recommends bash ca-certificates git git-lfs openssh-client tini \
 && apt-get clean && rm -rf /var/lib/apt/lists/* /usr/share/locale/* /usr/share/man/* \
 && find /usr/share/doc -type f ! -name copyright -delete \
 # Each of git's servers and side programs adds a megabyte to every job's pull.
 && cd /usr/lib/git-core \
 && rm git-daemon git-http-backend git-http-fetch git-http-push git-imap-send git-shell scalar /usr/bin/git-shell /usr/bin/scalar \
 # The action runs as root, and the workspace is the runner's.
 && git config --system safe.directory '*'


FROM ${BUILD_IMAGE} AS build
WORKDIR /source
COPY . .
# Releases and tests bring a binary of their own.
RUN test -x prebuilt/bench-action \
 || { cargo build --release --locked && install -D target/release/bench-action prebuilt/bench-action && rm -rf target; }


FROM runtime
COPY --from=build /source/prebuilt/bench-action /usr/local/bin/
COPY LICENSE-APACHE LICENSE-MIT /usr/share/doc/bench-action/
# The runner starts the post step with the main step's arguments, so it goes by another name.
RUN ln -s bench-action /usr/local/bin/bench-action-post
ENV BENCH_ACTION_CONTAINER=1
# As process 1 the binary would ignore the signals that it does not handle, and collect no orphans.
ENTRYPOINT ["tini", "--", "bench-action"]
