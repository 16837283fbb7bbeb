from goldtrace_replay.baselines.freeze import freeze as freeze
