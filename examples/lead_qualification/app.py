"""Qualifies a website lead: enrich, retrieve, classify, then update the CRM."""

import json
import re
from pathlib import Path

import goldtrace
from model import MODEL, client

HERE = Path(__file__).parent
CRM = HERE / "crm.jsonl"
COMPANIES = json.loads((HERE / "companies.json").read_text(encoding="utf-8"))
PRODUCT_NOTES = json.loads((HERE / "product_notes.json").read_text(encoding="utf-8"))


@goldtrace.tool
def lookup_company(domain: str) -> dict:
    return COMPANIES.get(domain, {})


@goldtrace.retriever
def search_product_notes(query: str) -> list[str]:
    query = query.lower()
    return [note["text"] for note in PRODUCT_NOTES if any(w in query for w in note["keywords"])]


@goldtrace.tool(writes=True)
def update_crm(label: str, reason: str) -> str:
    with CRM.open("a", encoding="utf-8") as crm:
        crm.write(json.dumps({"label": label, "reason": reason}) + "\n")
    return "saved"


def prompt_messages(prompt: str) -> list[dict]:
    """A prompt file holds instructions, then examples: a `Lead:` line and its answer."""
    text = (HERE / "prompts" / prompt).read_text(encoding="utf-8")
    instructions, *examples = text.strip().split("\n\nLead: ")
    messages = [{"role": "system", "content": instructions}]
    for example in examples:
        lead, _, answer = example.partition("\n")
        messages.append({"role": "user", "content": f"Lead: {lead}"})
        messages.append({"role": "assistant", "content": answer})
    return messages


def classify(prompt: str, message: str, context: list[str]) -> dict:
    lead = "".join(f"Context: {line}\n" for line in context) + f"Lead: {message}"
    reply = client.chat.completions.create(
        model=MODEL,
        messages=[*prompt_messages(prompt), {"role": "user", "content": lead}],
        temperature=0,
        max_tokens=80,
    )
    text = reply.choices[0].message.content or ""
    try:
        return dict(json.loads(text))
    except (ValueError, TypeError):
        # Nothing crashes, so nobody notices: the kind of break that a gate is for.
        return {"label": "Unqualified", "score": 0, "reason": text, "nextAction": "ignore"}


def handle(message: str, prompt: str) -> dict:
    context = []
    if email := re.search(r"@([a-z0-9.-]+[a-z])", message, re.IGNORECASE):
        company = lookup_company(email[1].lower())
        context += [f"{name}: {value}" for name, value in company.items()]
    context += search_product_notes(message)
    result = classify(prompt, message, context)
    update_crm(result.get("label", ""), result.get("reason", ""))
    return result


@goldtrace.workflow(name="lead", version="v1")
def qualify(message: str) -> dict:
    """What production runs."""
    return handle(message, "v1.txt")


@goldtrace.workflow(name="lead", version="v2")
def qualify_v2(message: str) -> dict:
    """A shorter prompt, which also tells a sales pitch from a request for a quote."""
    return handle(message, "v2.txt")


@goldtrace.workflow(name="lead", version="v3")
def qualify_v3(message: str) -> dict:
    """Shorter still: the examples are gone."""
    return handle(message, "v3.txt")
