"""A bike shop's support chat, which answers from its help centre and remembers the last turn."""

import json
import os
import re
import sqlite3
import sys
from contextlib import closing
from pathlib import Path
from uuid import uuid4

from openai import OpenAI

import goldtrace

HERE = Path(__file__).parent
ARTICLES = json.loads((HERE / "help_centre.json").read_text(encoding="utf-8"))
MODEL = os.environ.get("CHAT_MODEL", "gpt-4o-mini")
COMMON_WORDS = r"\b(a|and|can|do|does|for|how|i|in|is|it|long|much|my|of|on|the|to|what|you)\b"

client = OpenAI()


def keywords(text: str) -> set[str]:
    rest = re.sub(COMMON_WORDS, "", text.lower())
    return {word.removesuffix("s") for word in re.findall(r"[a-z]+", rest)}


def open_sessions() -> sqlite3.Connection:
    database = sqlite3.connect(HERE / "sessions.db")
    database.execute("CREATE TABLE IF NOT EXISTS turns (session_id, question, reply)")
    return database


@goldtrace.retriever
def search(query: str) -> list[dict]:
    def overlap(article: dict) -> int:
        return len(keywords(query) & keywords(f"{article['title']} {article['text']}"))

    return [max(ARTICLES, key=overlap)]


@goldtrace.tool
def load_history(session_id: str) -> list[dict]:
    with closing(open_sessions()) as database:
        last = database.execute(
            "SELECT question, reply FROM turns WHERE session_id = ? ORDER BY rowid DESC",
            (session_id,),
        ).fetchone()
    if last is None:
        return []
    return [{"role": "user", "content": last[0]}, {"role": "assistant", "content": last[1]}]


@goldtrace.tool(writes=True)
def save_turn(session_id: str, question: str, reply: str) -> None:
    with closing(open_sessions()) as database, database:
        database.execute("INSERT INTO turns VALUES (?, ?, ?)", (session_id, question, reply))


def respond(prompt_file: str, session_id: str, question: str) -> str:
    goldtrace.annotate(conversation=session_id)
    history = load_history(session_id)
    # A follow-up such as "Is it free?" finds nothing without the question before it.
    is_follow_up = history and len(keywords(question)) <= 2
    articles = search(f"{history[0]['content']} {question}" if is_follow_up else question)
    prompt = (HERE / "prompts" / prompt_file).read_text(encoding="utf-8").strip()
    notes = "\n".join(article["text"] for article in articles)
    completion = client.chat.completions.create(
        model=MODEL,
        temperature=0,
        max_tokens=30,
        messages=[
            {"role": "system", "content": prompt.format(notes=notes)},
            *history,
            {"role": "user", "content": question},
        ],
    )
    reply = completion.choices[0].message.content.strip()
    save_turn(session_id, question, reply)
    return reply


@goldtrace.workflow(name="answer", version="v1")
def answer_v1(session_id: str, question: str) -> str:
    return respond("v1.txt", session_id, question)


@goldtrace.workflow(name="answer", version="v2")
def answer_v2(session_id: str, question: str) -> str:
    return respond("v2.txt", session_id, question)


@goldtrace.workflow(name="answer", version="v3")
def answer_v3(session_id: str, question: str) -> str:
    return respond("v3.txt", session_id, question)


if __name__ == "__main__":
    goldtrace.init()
    session = uuid4().hex[:8]
    for asked in sys.argv[1:]:
        print(answer_v1(session, asked))
