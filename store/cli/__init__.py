"""The `driftlog` command: its table of subcommands, and the one place where errors become exit codes."""

import difflib
import importlib
import sys

import click

from store.cli.text import printable
from store.errors import DriftlogError

# Loaded on use, so that `--help` and the client commands import none of the server.
COMMANDS = {
    "scan": ("store.cli.scan.command:scan", "Find every stack in a repository, and list what has drifted."),
    "serve": ("store.cli.admin.serve:serve", "Run the daemon."),
    "plan": ("store.cli.runs.commands:plan", "Plan in this folder, and record it."),
    "apply": ("store.cli.runs.commands:apply", "Apply, plan again, and say whether the stack converged."),
    "refresh": ("store.cli.runs.commands:refresh", "Update the state to match what exists, and record it."),
    "check": ("store.cli.runs.commands:check", "Look for drift, without a lock and without changing anything."),
    "fix": ("store.cli.findings.fix:fix", "Print or write a patch that a plan has proved."),
    "revert": ("store.cli.runs.commands:revert", "Undo one drift, and nothing else."),
    "watch": ("store.cli.runs.watch:watch", "Run scheduled checks on this machine."),
    "flush": ("store.cli.runs.commands:flush", "Send the runs that were spooled while the daemon was away."),
    "status": ("store.cli.status:status", "Show each stack's verdict, lock and last refused write."),
    "findings": ("store.cli.findings.commands:findings", "List what has drifted or did not converge."),
    "runs": ("store.cli.runs.listing:runs", "List plans, applies and refreshes."),
    "digest": ("store.cli.digest:digest", "Sum up the last week, or any other period."),
    "events": ("store.cli.events:events", "Print the log, or follow it."),
    "history": ("store.cli.states.history:history", "Show each change to a resource, and what the last refresh saw."),
    "resources": ("store.cli.states.resources:resources", "List resources, now or at an earlier moment."),
    "outputs": ("store.cli.states.resources:outputs", "List outputs, now or at an earlier moment."),
    "search": ("store.cli.states.resources:search", "Find resources in every stack, by type, address, ID or value."),
    "report": ("store.cli.findings.commands:report", "Write a finding as a bug report for its provider."),
    "state": (
        "store.cli.states.versions:state",
        "List, compare, roll back and restore state versions, or force an unlock.",
    ),
    "explain": ("store.cli.findings.explain:explain", "Say why a plan is not empty, from files and with no daemon."),
    "inspect": (
        "store.cli.findings.inspect:inspect",
        "Read a provider's protocol dumps, and show where its values differ.",
    ),
    "test-provider-file": (
        "store.cli.findings.provider_file:test_provider_file",
        "Run the examples in a provider file.",
    ),
    "mute": ("store.cli.findings.mutes:mute", "Keep findings from alerting or failing a pipeline."),
    "accept": ("store.cli.findings.mutes:accept", "Take findings as they are now, until they change."),
    "mutes": ("store.cli.findings.mutes:mutes", "List the mutes and acceptances in force."),
    "unmute": ("store.cli.findings.mutes:unmute", "Lift a mute or an acceptance."),
    "configure": ("store.cli.runs.configure:configure", "Show or change a stack's settings."),
    "stack": ("store.cli.stacks:stack", "Rename, archive or unarchive a stack."),
    "webhook": ("store.cli.admin.webhooks:webhook", "Manage where alerts go, and see what was delivered."),
    "token": ("store.cli.admin.tokens:token", "Make, list and revoke tokens, or print a CI job's own."),
    "rebuild": ("store.cli.admin.database:rebuild", "Make every projection again from the log."),
    "verify": ("store.cli.admin.database:verify", "Check the hash chain, every blob and every projection."),
    "export": ("store.cli.admin.database:export", "Write a backup archive."),
    "import": ("store.cli.admin.database:import_", "Restore an archive, or take a folder of old states as history."),
    "prune": ("store.cli.admin.database:prune", "Erase old state and plan bodies."),
    "rotate-key": ("store.cli.admin.database:rotate_key", "Put the data under a new encryption key."),
    "demo": ("store.cli.demo:demo", "Show the whole job on a throwaway daemon."),
}
# What people try first, who know Terraform or have read of a feature.
_ELSEWHERE = {
    "init": "Run `terraform init` or `tofu init` itself.",
    "destroy": "Use `driftlog apply -- -destroy`.",
    "rollback": "Use `driftlog state rollback`.",
    "restore": "Use `driftlog state restore` for a deleted state, or `driftlog import` for an archive.",
    "rename": "Use `driftlog stack rename`.",
    "archive": "Use `driftlog stack archive`.",
    "backup": "Use `driftlog export`.",
    "unlock": "Use `driftlog state unlock`.",
    "force-unlock": "Use `driftlog state unlock`.",
}


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module, name = COMMANDS[cmd_name][0].split(":")
        command: click.Command = getattr(importlib.import_module(module), name)
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name = args[0]
        if name not in COMMANDS and not ctx.resilient_parsing:
            near = difflib.get_close_matches(name, COMMANDS, n=1)
            if advice := _ELSEWHERE.get(name) or (near and f"Did you mean {near[0]!r}?"):
                ctx.fail(f"No such command {name!r}. {advice}")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in COMMANDS.items()])


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="driftlog")
def driftlog() -> None:
    """A state store for Terraform and OpenTofu that explains why a replan is not empty.

    Begin with `driftlog scan` in a repository. To record runs, start `driftlog serve`, and use `driftlog apply --stack
    NAME` in a folder where `terraform init` has run.

    Commands reach the daemon at DRIFTLOG_URL (http://127.0.0.1:8750 by default) with DRIFTLOG_TOKEN, which is found
    for you if you started the daemon here. They exit 1 on a failure. `apply` and `check` exit 2 on a finding.
    """


def main() -> None:
    """Every failure exits 1, usage errors included, because 2 means drift."""
    try:
        code = driftlog.main(prog_name="driftlog", standalone_mode=False)
    except click.ClickException as error:
        error.show()
        code = 1
    except click.Abort:
        click.echo("Interrupted.", err=True)
        code = 1
    except (DriftlogError, OSError) as error:
        click.echo(f"Error: {printable(str(error))}", err=True)
        code = 1
    sys.exit(code if isinstance(code, int) else 0)
