from goldtrace_cli.main import main

main(prog_name="goldtrace")
