"""The model to call: LEAD_MODEL at OPENAI_BASE_URL if one is named, else the stand-in."""

import os

from openai import OpenAI

import stand_in_model

if MODEL := os.environ.get("LEAD_MODEL", ""):
    client = OpenAI(api_key=os.environ.get("OPENAI_API_KEY", "none"))
else:
    MODEL = "stand-in"
    client = OpenAI(base_url=stand_in_model.start(), api_key="none")
