"""What the agent can do: read an order, calculate, and pay money back."""

import ast
import json
import operator
from pathlib import Path

import goldtrace

HERE = Path(__file__).parent
OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}


@goldtrace.tool
def get_order(order_id: str) -> dict:
    """Look up an order by its number."""
    orders = json.loads((HERE / "orders.json").read_text(encoding="utf-8"))
    return orders.get(order_id, {"error": "There is no such order."})


@goldtrace.tool
def calculate(expression: str) -> float:
    """Work out an expression made of numbers, brackets and + - * /."""
    return round(value_of(ast.parse(expression, mode="eval").body), 2)


@goldtrace.tool(writes=True)
def refund(order_id: str, amount: float) -> str:
    """Pay an amount in dollars back to the customer."""
    with (HERE / "refunds.jsonl").open("a", encoding="utf-8") as ledger:
        ledger.write(json.dumps({"order_id": order_id, "amount": amount}) + "\n")
    return "Refunded."


def value_of(node: ast.expr) -> float:
    match node:
        case ast.Constant(int() | float() as number):
            return number
        case ast.BinOp(left, sign, right) if type(sign) in OPERATORS:
            return OPERATORS[type(sign)](value_of(left), value_of(right))
    raise ValueError("Use only numbers, brackets and + - * /.")


def described(tool, **types: str) -> dict:
    """Describe a tool to the model, given the JSON type of each parameter."""
    properties = {name: {"type": kind} for name, kind in types.items()}
    parameters = {"type": "object", "properties": properties, "required": list(types)}
    function = {"name": tool.__name__, "description": tool.__doc__, "parameters": parameters}
    return {"type": "function", "function": function}


TOOLS = {tool.__name__: tool for tool in (get_order, calculate, refund)}
DESCRIPTIONS = [
    described(get_order, order_id="string"),
    described(calculate, expression="string"),
    described(refund, order_id="string", amount="number"),
]
