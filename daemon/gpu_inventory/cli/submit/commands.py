"""`submit` and `release`."""

import signal
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

import click

from gpu_inventory.cli.collector import collector_paused
from gpu_inventory.cli.job import job_options, job_request
from gpu_inventory.cli.options import (
    Flags,
    cluster_options,
    daemon_options,
    decoder_option,
    is_typed,
    settings_loader,
)
from gpu_inventory.cli.sources import open_source
from gpu_inventory.cli.terminal import line, show, show_json, show_name
from gpu_inventory.client import Client

if TYPE_CHECKING:
    from gpu_inventory.cli.submit.submission import Submission


class _Stopped(BaseException):
    """By a signal, whose number it has."""


def _stop(number: int, frame: object) -> None:
    for each in (signal.SIGINT, signal.SIGTERM):  # A second one must not cut the release short.
        signal.signal(each, signal.SIG_IGN)
    raise _Stopped(number)


def _daemon(flags: Flags) -> Client:
    return Client(flags["server"], token_file=flags["token_file"], ca_file=flags["ca_file"])


@click.command(short_help="Hold room for a job, and create it there with kubectl.")
@job_options
@click.option("--dry-run", is_flag=True, help="Stop before anything is created.")
@daemon_options
@cluster_options
@decoder_option
def submit(**flags: Any) -> int:
    """Hold room for a job in the best context, and create it there with your own kubectl.

    \b
      gpu-inventory submit -f job.yaml -n research --wait 600

    It takes only an exact yes, and holds for 120 s unless --hold says otherwise. A context whose
    server-side dry run refuses the job is left out, and the next is tried. Without a daemon it
    reads the clusters itself, and holds nothing.

    Exits 0 once it is created; 1 if it does not fit, exists already or is refused everywhere; and
    3 if that is not known.
    """
    if not flags["manifest"]:
        raise click.UsageError("Give the job's file with -f.")
    if is_typed("server") and is_typed("config"):
        raise click.UsageError("Give --server or --config, not both.")
    can_hold = bool(flags["server"]) and not is_typed("config")
    if not can_hold and (flags["tie"] or flags["hold"] is not None):
        raise click.UsageError("--hold and --tie need a daemon; give --server.")
    if not 0 <= flags["wait"] <= 3600:
        raise click.UsageError("--wait takes 0 to 3600 seconds.")
    flags |= {"dumps": (), "server": flags["server"] if can_hold else None}
    # These are slow to import, and no other command needs them. kubectl starts meanwhile.
    from concurrent.futures import ThreadPoolExecutor

    from gpu_inventory.cli.submit.kubectl import Kubectl

    kubeconfigs = flags["kubeconfig"] if can_hold else settings_loader(flags)().kubeconfig
    starting = ThreadPoolExecutor().submit(Kubectl, kubeconfigs)
    with collector_paused():
        from gpu_inventory.cli.submit.job_file import JobFile
        from gpu_inventory.cli.submit.submission import Submission

    request, kubectl = job_request(flags), starting.result()
    namespace = flags["namespace"] or kubectl.namespace
    file = JobFile(request["manifest"], namespace, flags["queue"], validate=flags["validate"])
    request |= {"manifest": file.sent, "namespace": namespace, "exact_only": True}
    del request["pin"], request["grow"]
    source = (
        nullcontext((_daemon(flags), flags["context"]))
        if can_hold
        else open_source(flags, follow=flags["wait"] > 0)
    )
    with source as (client, contexts):
        submission = Submission(client, kubectl, file, request, flags, can_hold)
        before = {each: signal.signal(each, _stop) for each in (signal.SIGINT, signal.SIGTERM)}
        try:
            code = submission.run(contexts)
        except _Stopped as stopped:
            return 128 + int(stopped.args[0])
        finally:
            for each, handler in before.items():
                signal.signal(each, handler)
    _report(submission, flags, is_done=code == 0)
    return code


def _report(submission: "Submission", flags: Flags, *, is_done: bool) -> None:
    context, created = submission.context, submission.created
    if flags["output"] == "json":
        refused = [{"context": name, "detail": why} for name, why in submission.refused.items()]
        show_json({"context": context, "created": created, "refused": refused})
    elif is_done and context and flags["output"] == "name":
        show_name(context)
    elif is_done:
        said = [f"{name} created in {context}" for name in created]
        said = said or [f"{context} has room and would take it; nothing was created"]
        show([line(each) for each in said], err=flags["pin"] == "-")


@click.command(short_help="End a hold.")
@click.argument("hold_id")
@daemon_options
def release(hold_id: str, **flags: Any) -> int:
    """End a hold, so that its room is free for others. `status --holds` lists them.

    A hold that has ended already is no error.
    """
    if not hold_id.strip("."):
        raise click.UsageError("Give the id of a hold, as `status --holds` shows it.")
    _daemon(flags).release(hold_id)
    show([line(f"No hold {hold_id} stands now.")])
    return 0
