"""Embeddings, from an OpenAI-compatible endpoint or from a local model."""

import asyncio
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from keepline_service.config import Config
from keepline_service.errors import SetupError
from keepline_service.facts.secrets import mask
from keepline_service.llm.endpoint import calling, connect
from keepline_service.llm.failures import OutageError

# Small, fast on a CPU, and trained on both Chinese and English.
DEFAULT_LOCAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_ONNX_FILE = "onnx/model.onnx"
_TIMEOUT_SECONDS = 25


class Embedder(Protocol):
    # Stored with each vector, so that two models' vectors are never compared.
    name: str

    async def embed(self, texts: Sequence[str]) -> list[list[float]]:
        """No secret that a text gives away by itself reaches the model."""

    async def close(self) -> None: ...


def embedder_for(config: Config) -> Embedder:
    model, key = config.embedding_model, config.embedding_api_key.get_secret_value()
    if model == "local" or model.startswith("local:"):
        return _Local(model.partition(":")[2] or DEFAULT_LOCAL, str(config.data_dir / "models"))
    if not config.embedding_base_url and not key:
        raise SetupError("KEEPLINE_EMBEDDING_MODEL needs KEEPLINE_EMBEDDING_API_KEY or KEEPLINE_EMBEDDING_BASE_URL")
    return _Endpoint(model, config.embedding_base_url, key)


class _Endpoint:
    def __init__(self, model: str, base_url: str, api_key: str) -> None:
        self.name = model
        self._client = connect(base_url, api_key)

    async def embed(self, texts: Sequence[str]) -> list[list[float]]:
        safe = [mask(text) for text in texts]
        async with calling(_TIMEOUT_SECONDS):
            reply = await self._client.embeddings.create(model=self.name, input=safe, encoding_format="float")
            # Gemini leaves out an index of 0, and some servers leave out all. The sort keeps their order.
            items = sorted(reply.data, key=lambda item: item.index or 0)
            vectors = [[float(x) for x in item.embedding] for item in items]
        if len(vectors) != len(texts) or not all(vectors):
            raise OutageError("the reply lacks a vector")
        return vectors

    async def close(self) -> None:
        await self._client.close()


class _Local:
    def __init__(self, model: str, cache_dir: str) -> None:
        try:
            from fastembed import TextEmbedding
            from fastembed.common.model_description import ModelSource, PoolingType
        except ImportError:
            raise SetupError('a local embedding model needs the "fastembed" extra') from None
        self.name = f"local:{model}"
        is_folder = Path(model).is_absolute() or model.startswith(".")
        if is_folder and not Path(model, _ONNX_FILE).is_file():
            raise SetupError(f"KEEPLINE_EMBEDDING_MODEL: the folder {model} has no {_ONNX_FILE}")
        if model not in {known["model"] for known in TextEmbedding.list_supported_models()}:
            # Any other ONNX export of a sentence-transformers model. The size is only descriptive.
            TextEmbedding.add_custom_model(model, PoolingType.MEAN, True, ModelSource(hf=model), 0, _ONNX_FILE)
        try:
            folder = model if is_folder else None
            self._model = TextEmbedding(model, cache_dir=cache_dir, specific_model_path=folder)
        except (ValueError, OSError) as error:
            raise SetupError(f"cannot load the embedding model {model}: {error}") from None

    async def embed(self, texts: Sequence[str]) -> list[list[float]]:
        return await asyncio.to_thread(lambda: [vector.tolist() for vector in self._model.embed(map(mask, texts))])

    async def close(self) -> None:
        """There is no connection to close."""
