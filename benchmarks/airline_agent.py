"""The app that `gate_airline.py` traces and replays. It repeats the tool calls of real trials.

The benchmark copies this file into a folder beside `trials.json`. Run as a script, it plays
production and traces each right trial. As a candidate, it plays one of the task's trials at random.
"""

import json
import random
import re
from pathlib import Path

import goldtrace

TRIALS = json.loads(Path(__file__).with_name("trials.json").read_bytes())
WRITES = ("book_", "cancel_", "update_", "send_")

# The result that the real database gave to the call being played. Only production sets it.
next_result = None


def database():
    if next_result is None:
        raise ConnectionError("The airline's database is out of reach.")
    return next_result


@goldtrace.tool
def get_user_details(user_id):
    return database()


@goldtrace.tool
def get_reservation_details(reservation_id):
    return database()


@goldtrace.tool
def search_direct_flight(origin, destination, date):
    return database()


@goldtrace.tool
def search_onestop_flight(origin, destination, date):
    return database()


@goldtrace.tool
def list_all_airports():
    return database()


@goldtrace.tool
def think(thought):
    return ""


@goldtrace.tool
def calculate(expression):
    if not re.fullmatch(r"[\d+\-*/(). ]+", expression) or "**" in expression:
        return "Error: only arithmetic is allowed."
    return str(round(float(eval(expression)), 2))


@goldtrace.tool
def transfer_to_human_agents(summary):
    return "Transfer successful"


@goldtrace.tool(writes=True)
def book_reservation(user_id, **booking):
    return database()


@goldtrace.tool(writes=True)
def cancel_reservation(reservation_id):
    return database()


@goldtrace.tool(writes=True)
def update_reservation_flights(reservation_id, cabin, flights, payment_id):
    return database()


@goldtrace.tool(writes=True)
def update_reservation_baggages(reservation_id, total_baggages, nonfree_baggages, payment_id):
    return database()


@goldtrace.tool(writes=True)
def update_reservation_passengers(reservation_id, passengers):
    return database()


@goldtrace.tool(writes=True)
def send_certificate(user_id, amount):
    return database()


def play(task, write):
    trial = random.choice(TRIALS[task])
    # An attempt that leaves its recording has no output, so this call says which trial it played.
    think(trial["id"])
    for name, arguments, _ in trial["calls"]:
        if name.startswith(WRITES):
            write(globals()[name], arguments)
        else:
            globals()[name](**arguments)
    return trial["answer"]


def unchanged(task):
    return play(task, lambda tool, arguments: tool(**arguments))


def writes_dropped(task):
    return play(task, lambda tool, arguments: None)


def wrong_record(task):
    def write(tool, arguments):
        key = "reservation_id" if "reservation_id" in arguments else "user_id"
        tool(**arguments | {key: "ZZ9ZZ9"})

    return play(task, write)


@goldtrace.workflow(name="airline", ignore=["trial"])
def production(task, trial):
    global next_result
    goldtrace.annotate(tags=[trial["id"]])
    for name, arguments, result in trial["calls"]:
        next_result = result
        globals()[name](**arguments)
    return trial["answer"]


if __name__ == "__main__":
    goldtrace.init()
    for task, trials in TRIALS.items():
        for trial in trials:
            if trial["right"]:
                production(task, trial)
    if not goldtrace.flush(60):
        raise SystemExit("The traces did not arrive.")
