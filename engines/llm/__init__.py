"""A language model that the operator serves with Ollama, llama.cpp or vLLM. See docs/llm.md."""

from sociolect.engines.llm.engine import LlmEngine

__all__ = ["LlmEngine"]
