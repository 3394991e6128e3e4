from typing import TYPE_CHECKING

import click

from streamrec.cli.options.declaring import json_option
from streamrec.cli.options.worker import client_options
from streamrec.cli.output import print_json, print_line

if TYPE_CHECKING:
    from streamrec.client import Client


@click.command("status")
@client_options
@json_option
def command(client: "Client", as_json: bool) -> None:
    """Show a worker's model: its size, lag, error and drift."""
    status = client.status()
    if as_json:
        print_json(status)
        return
    drift = status.drift
    lines = {
        "Model": f"{status.model}, "
        + (f"version {status.version}" if status.ready else "not loaded"),
        "Events": f"{status.events:,} read, {status.rejected:,} rejected"
        + (f", {status.dropped:,} dropped as outdated" if status.dropped else ""),
        "Ratings": f"{status.ratings:,}",
        "Interactions": f"{status.interactions:,}",
        "Users": f"{status.users:,}",
        "Items": f"{status.items:,}",
        "Lag": f"{status.lag:,} messages; up to date as of {status.model_age_seconds:,.1f} s ago",
        "Learner": "running" if status.learner_alive else "none in sight",
        "Drift": "ALARM" if drift.alarm else "no alarm",
    }
    if drift.rmse is not None and drift.baseline_rmse is not None:
        lines["Recent RMSE"] = f"{drift.rmse:.3f} (baseline alone {drift.baseline_rmse:.3f})"
    if drift.ndcg:
        ours, trending = drift.ndcg["streamrec"], drift.ndcg["trending"]
        lines["Recent NDCG"] = f"{ours:.3f} (trending alone {trending:.3f})"
    if status.problem:
        lines["Problem"] = status.problem
    for label, text in lines.items():
        print_line(f"{label:<14}{text}")
