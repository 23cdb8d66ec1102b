# From the repository's root: docker build -f deploy/docker/Dockerfile -t hookkeeper .

FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml requirements.lock README.md LICENSE ./
COPY hookkeeper hookkeeper
RUN python -m venv /opt/hookkeeper \
    && /opt/hookkeeper/bin/pip install --no-cache-dir --constraint requirements.lock '.[postgres]'

FROM python:3.11-slim
RUN useradd --system --uid 10001 hookkeeper \
    && install -d -o hookkeeper -m 0700 /var/lib/hookkeeper
COPY --from=build /opt/hookkeeper /opt/hookkeeper
ENV PATH=/opt/hookkeeper/bin:$PATH HOOKKEEPER_CONFIG=/etc/hookkeeper/hookkeeper.toml
USER 10001
WORKDIR /var/lib/hookkeeper
# For SQLite, set database_url = "sqlite:////var/lib/hookkeeper/hookkeeper.db".
VOLUME /var/lib/hookkeeper
EXPOSE 8000
ENTRYPOINT ["hookkeeper"]
CMD ["serve", "--bind", "0.0.0.0:8000"]
