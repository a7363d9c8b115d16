# The server. docs/deploy.md has the commands.
FROM python:3.12-slim
COPY pyproject.toml constraints.txt README.md LICENSE /source/
COPY src /source/src
# TORCH_INDEX may name PyTorch's index of CPU builds, which are gigabytes smaller.
ARG TORCH_INDEX
RUN pip install --no-cache-dir ${TORCH_INDEX:+--extra-index-url "$TORCH_INDEX"} \
    --constraint /source/constraints.txt "/source[serve,ocr]" \
    && rm -r /source \
    && useradd --create-home taskfit \
    && install -d -o taskfit /data
USER taskfit
ENV HF_HOME=/data/cache
VOLUME /data
EXPOSE 8000
CMD ["taskfit", "serve", "--host", "0.0.0.0", "--workspace", "/data/workspace"]
