"""Models, chosen by a spec such as `bedrock:MODEL`. Nothing heavy is imported until one is asked for."""

from __future__ import annotations

from memcroft.providers import specs
from memcroft.providers.base import ChatModel, Embedder, Reranker
from memcroft.providers.specs import bedrock_model_id
from memcroft.runtime.aws_options import AMBIENT, AwsOptions
from memcroft.runtime.process import no_fork

__all__ = ["bedrock_model_id", "chat_model_for", "embedder_for", "reranker_for"]


def embedder_for(spec: str, aws: AwsOptions = AMBIENT) -> Embedder:
    parsed = specs.embedder(spec)
    if parsed.provider == "local":
        with no_fork:
            from memcroft.providers.local import LocalEmbedder
        return LocalEmbedder()
    if parsed.provider == "bedrock":
        with no_fork:
            from memcroft.providers.bedrock import BedrockEmbedder
        return BedrockEmbedder(parsed, aws.session, aws.region_name)
    with no_fork:
        from memcroft.providers.openai import OpenAIEmbedder
    return OpenAIEmbedder(parsed, aws.session, aws.region_name)


def chat_model_for(spec: str, aws: AwsOptions = AMBIENT) -> ChatModel:
    parsed = specs.chat_model(spec)
    if parsed.provider == "bedrock":
        with no_fork:
            from memcroft.providers.bedrock import BedrockChatModel
        return BedrockChatModel(parsed, aws.session, aws.region_name)
    with no_fork:
        from memcroft.providers.openai import OpenAIChatModel
    return OpenAIChatModel(parsed, aws.session, aws.region_name)


def reranker_for(spec: str, aws: AwsOptions = AMBIENT) -> Reranker:
    parsed = specs.reranker(spec)
    with no_fork:
        from memcroft.providers.bedrock import BedrockReranker
    return BedrockReranker(parsed, aws.session, aws.region_name)
