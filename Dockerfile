FROM python:3.11-slim-bookworm AS build
WORKDIR /src
# Dependencies first, so that a change to the code does not install them again.
COPY requirements/service.txt requirements/
RUN python -m venv /opt/keepline \
    && /opt/keepline/bin/pip install --no-cache-dir --require-hashes --no-deps -r requirements/service.txt
COPY . .
RUN /opt/keepline/bin/pip install --no-cache-dir --no-deps .

FROM python:3.11-slim-bookworm
RUN useradd --uid 10001 --create-home keepline
COPY --from=build /opt/keepline /opt/keepline
ENV PATH=/opt/keepline/bin:$PATH
# A number, so that Kubernetes can verify runAsNonRoot.
USER 10001
WORKDIR /home/keepline
EXPOSE 50051 8051
ENTRYPOINT ["keepline"]
# This refuses to start until `keepline keys create` has been run on the database.
CMD ["serve", "--host", "0.0.0.0"]
