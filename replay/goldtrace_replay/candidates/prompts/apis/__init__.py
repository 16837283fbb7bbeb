"""The shape of a request in each API. `base.Api` is the contract, and each module fills it in.

An API reads a recorded request into a `dialogue`, and writes one out in its own shape, so a call
can move between any two of them.
"""

from goldtrace_replay.candidates.prompts.apis.anthropic import Messages
from goldtrace_replay.candidates.prompts.apis.base import Api
from goldtrace_replay.candidates.prompts.apis.bedrock import Converse
from goldtrace_replay.candidates.prompts.apis.chat import Chat
from goldtrace_replay.candidates.prompts.apis.google import GenerateContent
from goldtrace_replay.candidates.prompts.apis.responses import Responses

APIS: dict[str, Api] = {
    api.name: api for api in (Chat(), Responses(), Messages(), GenerateContent(), Converse())
}
