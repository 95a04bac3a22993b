"""Reading a model setting: `PROVIDER[:MODEL][@DIMENSIONS]`."""

from __future__ import annotations

import re
from typing import Literal, NamedTuple

from memcroft.errors import ConfigurationError

MAX_DIMENSIONS = 3072
LOCAL_DIMENSIONS = 384

TITAN = "amazon.titan-embed-text-v2:0"
NOVA_MICRO = "amazon.nova-micro-v1:0"
COHERE_RERANK = "cohere.rerank-v3-5:0"

Family = Literal["titan", "cohere-v3", "cohere-v4"]

# What marks each family's model ids, and its sizes with the default first.
_FAMILIES: dict[Family, tuple[str, tuple[int, ...]]] = {
    "titan": (r"amazon\.titan-embed-text-v2", (1024, 256, 512)),
    "cohere-v3": (r"cohere\.embed-(english|multilingual)-v3", (1024,)),
    "cohere-v4": (r"cohere\.embed-v4", (1536, 256, 512, 1024)),
}
_OPENAI_DIMENSIONS = {
    "text-embedding-3-small": 1536,
    "text-embedding-3-large": 3072,
    "text-embedding-ada-002": 1536,
}
_PROFILE_PREFIXES = (("us-gov-", ""), ("us-", "us."), ("eu-", "eu."), ("ap-", "apac."))


class Spec(NamedTuple):
    provider: str
    # Blank for the provider's default.
    model: str
    dimensions: int | None = None
    # Whether `dimensions` is not the model's own size, and so has to be asked for.
    resized: bool = False

    def __str__(self) -> str:
        model = f":{self.model}" if self.model else ""
        return self.provider + model + (f"@{self.dimensions}" if self.resized else "")


def embedder(spec: str) -> Spec:
    sized = re.fullmatch(r"(.*)@([-+.0-9]*)", spec.strip())
    forms = ("local", "bedrock", "bedrock:MODEL", "openai:MODEL")
    provider, model = _split(sized[1] if sized else spec, "an embedder", forms)
    if sized and not (re.fullmatch(r"\d{1,4}", sized[2]) and 1 <= int(sized[2]) <= MAX_DIMENSIONS):
        raise ConfigurationError(f"In {spec!r}, '@' must be followed by 1 to {MAX_DIMENSIONS:,} dimensions.")
    asked = int(sized[2]) if sized else None
    if provider == "openai":
        own = _OPENAI_DIMENSIONS.get(model)
    else:
        model = model or (TITAN if provider == "bedrock" else "")
        sizes = _FAMILIES[family(model)][1] if model else (LOCAL_DIMENSIONS,)
        own = sizes[0]
        if asked and asked not in sizes:
            offered = " or ".join(map(str, sorted(sizes)))
            raise ConfigurationError(f"{model or 'The local model'} gives {offered} dimensions, not {asked}.")
    return Spec(provider, model, asked or own, resized=asked not in (None, own))


def chat_model(spec: str) -> Spec:
    return Spec(*_split(spec, "a chat model", ("bedrock", "bedrock:MODEL", "openai:MODEL")))


def reranker(spec: str) -> Spec:
    provider, model = _split(spec, "a reranker", ("bedrock", "bedrock:MODEL"))
    return Spec(provider, model or COHERE_RERANK)


def family(model: str) -> Family:
    for name, (mark, _) in _FAMILIES.items():
        if re.search(mark, model):
            return name
    raise ConfigurationError(
        f"Memcroft cannot embed with Bedrock's {model!r}. Use {TITAN}, cohere.embed-english-v3, "
        "cohere.embed-multilingual-v3 or cohere.embed-v4:0."
    )


def bedrock_model_id(spec: str, purpose: str, region: str | None) -> str | None:
    """The model or inference profile that a spec calls in `region`, or None if it is not on Bedrock.

    `purpose` is `embed`, `chat` or `rerank`. A region that is not known counts as one in the US.
    """
    parsed = {"embed": embedder, "chat": chat_model, "rerank": reranker}[purpose](spec)
    if parsed.provider != "bedrock":
        return None
    if parsed.model:
        return parsed.model
    prefix = next(
        (prefix for start, prefix in _PROFILE_PREFIXES if (region or "us-").startswith(start)), None
    )
    if prefix is None:
        raise ConfigurationError(
            f"Memcroft knows no inference profile of Nova Micro for {region}. "
            "Name a model or a profile that the region offers, as in bedrock:MODEL."
        )
    return prefix + NOVA_MICRO


def _split(spec: str, what: str, forms: tuple[str, ...]) -> tuple[str, str]:
    provider, colon, model = spec.strip().partition(":")
    if (f"{provider}:MODEL" if colon else provider) not in forms or (
        colon and not re.fullmatch(r"[!-~]+", model)
    ):
        raise ConfigurationError(f"{spec!r} does not name {what}. Use one of: {', '.join(forms)}.")
    return provider, model
