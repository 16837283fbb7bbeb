"""`goldtrace serve`"""

import logging
from typing import Any

import click

from goldtrace_cli.output import note, server_extra


@click.command()
@click.option("--host", help="Address to listen on.  [default: 127.0.0.1]")
@click.option(
    "--port", type=int, metavar="PORT", help="HTTP port; 0 takes a free one.  [default: 4318]"
)
@click.option(
    "--grpc-port", type=int, metavar="PORT", help="OTLP/gRPC port.  [default: 4317, with port 4318]"
)
@click.option("--kafka", metavar="BROKERS", help="Keep the event log in Kafka: host:port,...")
@click.option("--clickhouse", metavar="URL", help="Keep the store on a ClickHouse server.")
@click.option(
    "--role",
    type=click.Choice(["all", "receiver", "projector", "api"]),
    help="Run one part alone; needs --kafka and --clickhouse.  [default: all]",
)
def serve(**options: Any) -> None:
    """Collect traces, and serve the API and the web app.

    Each option is also a variable, such as GOLDTRACE_PORT.
    """
    with server_extra():
        from goldtrace_collector import server
        from goldtrace_collector.settings import load_settings

    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    settings = load_settings(**options)

    def announce(url: str, grpc_address: str | None) -> None:
        also = f" (OTLP/gRPC on {grpc_address})" if grpc_address else ""
        note(f"Goldtrace is listening on {url}{also}")
        if settings.needs_home:
            note(f"Its data is in {settings.home}. Ctrl-C stops it.")

    server.serve(settings, announce)
