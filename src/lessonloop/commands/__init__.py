"""A module per command, each with a `command`.

`--help` imports all of them, so each imports its step inside the function that runs it.
"""

import click

other_agents_option = click.option(
    "--other-agents",
    type=click.Choice(["on", "off"], case_sensitive=False),
    callback=lambda context, option, value: value and value == "on",
    help="Whether the model may see sessions of Codex, Gemini CLI and Copilot CLI. It is remembered.",
)
