"""One module for each command, each with `add_arguments(parser)` and `run(options)`.

graph/usage.py describes them, and cli/run_command.py runs them.
"""
