from goldtrace_cli.main import run

run()
