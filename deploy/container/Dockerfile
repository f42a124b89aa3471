# From the top of the checkout: docker build -f deploy/container/Dockerfile -t filterd .
ARG BASE=python:3.13-slim

FROM $BASE AS build
COPY . /source
RUN python3 -m venv /opt/filterd && /opt/filterd/bin/pip install --no-cache-dir /source

FROM $BASE
RUN useradd --uid 9725 --user-group --home-dir /var/lib/filterd --shell /usr/sbin/nologin filterd \
 && install -d -o filterd -g filterd -m 0750 /var/lib/filterd
COPY --from=build /opt/filterd /opt/filterd
COPY deploy/container/filterd.toml /etc/filterd/filterd.toml
ENV PATH=/opt/filterd/bin:$PATH
USER 9725:9725
VOLUME /var/lib/filterd
EXPOSE 9725 10025
HEALTHCHECK CMD ["python3", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:9725/healthz')"]
ENTRYPOINT ["filterd"]
CMD ["serve"]
