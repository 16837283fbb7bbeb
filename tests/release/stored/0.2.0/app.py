"""A program written against this release. Later releases must run it as it is."""

from pathlib import Path

from openai import OpenAI

import goldtrace

client = OpenAI(api_key="none")


@goldtrace.retriever
def find_notes(query: str) -> list[str]:
    return ["Passwords are reset by support."] if "password" in query else []


@goldtrace.tool(writes=True)
def update_crm(label: str) -> str:
    with Path("crm.txt").open("a", encoding="utf-8") as crm:
        print(label, file=crm)
    return "saved"


def classify(message: str, instruction: str) -> dict:
    prompt = "\n".join([instruction, *find_notes(message)])
    messages = [{"role": "system", "content": prompt}, {"role": "user", "content": message}]
    reply = client.chat.completions.create(model="gpt-4o-mini", messages=messages)
    label = reply.choices[0].message.content
    update_crm(label)
    return {"label": label}


@goldtrace.workflow(name="lead", version="v1")
def qualify(message: str) -> dict:
    goldtrace.annotate(user="rep-1", conversation="chat-1", tags=["web"])
    goldtrace.feedback(goldtrace.current_trace_id(), score=1.0, comment="Thank you")
    return classify(message, "Say support or sales.")


@goldtrace.workflow(name="lead", version="v2")
def qualify_badly(message: str) -> dict:
    return classify(message, "Say anything.")


if __name__ == "__main__":
    goldtrace.init()
    serve = goldtrace.Rollout("lead", baseline=qualify, candidate=qualify_badly)
    for lead in ("I lost my password", "Báo giá", "我们要采购", "Hello", "", "Forget me"):
        serve(lead)
    goldtrace.flush()
