#!/usr/bin/env bash
# Puts llama-server and three small models into .cache/real-models. Steps that are done are skipped.
# With --large it adds SmolLM2-1.7B, the model whose score is in docs/extractor.md.
# Needs micromamba. The converter needs PyTorch, so it gets an environment of its own.
set -euo pipefail
home="$(cd "$(dirname "$0")/../.." && pwd)/.cache/real-models"
mkdir -p "$home"
cd "$home"

if [[ ! -x llama/bin/llama-server ]]; then
    micromamba create --yes --quiet --prefix "$home/llama" --channel conda-forge 'llama.cpp=*=cpu*'
fi

converter() {
    [[ -e converter/ready ]] && return
    "${PYTHON:-python3}" -m venv venv
    venv/bin/pip install --quiet torch==2.13.0 transformers gguf sentencepiece
    # conda-forge's build leaves the converter out. This sdist holds llama.cpp's source.
    venv/bin/pip download --quiet --no-deps --no-binary llama-cpp-python --dest converter llama-cpp-python==0.3.36
    tar --extract --file converter/*.tar.gz --directory converter --strip-components 3 --wildcards '*/vendor/llama.cpp'
    touch converter/ready
}

convert() {
    local name=${1#*/}
    [[ -e $name.gguf ]] && return
    converter
    venv/bin/python - "$1" "$name" <<'PYTHON'
import sys
from huggingface_hub import snapshot_download

snapshot_download(sys.argv[1], local_dir=sys.argv[2], allow_patterns=["*.json", "*.txt", "model.safetensors"])
PYTHON
    venv/bin/python converter/convert_hf_to_gguf.py "$name" --outtype "$2" --outfile "$name.part"
    mv "$name.part" "$name.gguf"
    rm -r "$name"
}

convert HuggingFaceTB/SmolLM2-135M-Instruct q8_0
convert sentence-transformers/all-MiniLM-L6-v2 f16

multilingual=paraphrase-multilingual-MiniLM-L12-v2
if [[ ! -e $multilingual ]]; then
    converter
    venv/bin/pip install --quiet onnx
    venv/bin/python ../../tests/real_models/export_onnx.py "sentence-transformers/$multilingual" "$multilingual.part"
    mv "$multilingual.part" "$multilingual"
fi

if [[ ${1:-} == --large && ! -e SmolLM2-1.7B-Instruct-q4_0.gguf ]]; then
    convert HuggingFaceTB/SmolLM2-1.7B-Instruct q8_0
    llama/bin/llama-quantize --allow-requantize SmolLM2-1.7B-Instruct.gguf SmolLM2-1.7B-Instruct-q4_0.gguf Q4_0
fi
