"""Servers that are compatible with OpenAI's, each in its own way."""

from contextlib import asynccontextmanager

import pytest

from keepline_service.config import Config
from keepline_service.llm.embedder import embedder_for
from keepline_service.llm.extractor import Extractor
from keepline_service.llm.failures import ModelError
from keepline_service.llm.usage import Usage
from tests.support.model import Model, completion, extraction


@asynccontextmanager
async def extractor_on(model):
    """An extractor whose model has a name that gives nothing away."""
    extractor = Extractor(Config(extractor_model="team-small", extractor_base_url=model.url))
    yield extractor
    await extractor.close()


def refusal(message, **fields):
    return 400, {"error": {"message": message, **fields}}


def thinker(request):
    if request.get("max_completion_tokens", request.get("max_tokens")) < 3000:
        return completion("", "length", reasoning_content="Let me see")
    return extraction()


def strict_thinker(request):
    if "max_tokens" in request:
        return refusal("Upstream: 'max_tokens' is not supported here. Use 'max_completion_tokens' instead.")
    if "temperature" in request:
        return refusal("Only the default is supported.", param="temperature", code="unsupported_value")
    return thinker(request)


@pytest.mark.parametrize("script", [thinker, strict_thinker])
async def test_a_reasoning_model_behind_a_gateway_is_learnt_once(script):
    with Model(script) as model:
        async with extractor_on(model) as extractor:
            await extractor.probe(Usage())
            model.requests.clear()
            await extractor.probe(Usage())
            assert await extractor.imagine("Where do I live?")
    assert len(model.requests) == 2


async def test_a_larger_allowance_that_is_refused_is_not_kept():
    with Model(lambda request: thinker(request) if request["max_tokens"] < 3000 else refusal("Too long.")) as model:
        async with extractor_on(model) as extractor:
            with pytest.raises(ModelError):
                await extractor.probe(Usage())
            model.script = lambda request: extraction()
            await extractor.probe(Usage())
    assert model.requests[-1] == model.requests[0]


@pytest.mark.parametrize(
    ("answer", "told"),
    [
        (refusal("My bees", code="unknown_parameter", param="top_k"), "(code unknown_parameter, parameter top_k)"),
        (refusal("My bees: max_tokens, max_completion_tokens", code=400), "max_completion_tokens or max_tokens)"),
        (refusal("My bees", code="My bees", param="sk-1234", type=["bees"]), "the request was refused"),
        ((429, {"error": {"message": "My bees", "type": "insufficient_quota"}}), "429 (code insufficient_quota)"),
    ],
)
async def test_an_error_gives_the_code_and_parameter_and_none_of_the_text(answer, told):
    with Model(lambda request: answer) as model:
        async with extractor_on(model) as extractor:
            with pytest.raises(ModelError) as error:
                await extractor.probe(Usage())
    assert str(error.value).endswith(told) and "bees" not in str(error.value) and len(model.requests) <= 2


@pytest.mark.parametrize(
    "data",
    [
        [{"embedding": [1]}, {"embedding": [2], "index": 1}, {"embedding": [3], "index": 2}],
        [{"embedding": [3], "index": 2}, {"embedding": [1]}, {"embedding": [2], "index": 1}],
        [{"embedding": [1]}, {"embedding": [2]}, {"embedding": [3]}],
    ],
)
async def test_embeddings_without_an_index(data):
    with Model(lambda request: {"data": data}) as model:
        embedder = embedder_for(Config(embedding_model="e", embedding_base_url=model.url))
        assert await embedder.embed(["one", "two", "three"]) == [[1], [2], [3]]
        await embedder.close()
    assert len(model.requests) == 1
