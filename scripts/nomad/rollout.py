"""Runs the commands of docs/rollout.md on a cluster with ACLs, TLS and random jobs, and holds Nomad to each plan."""

import json
import random
import re
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from cluster import reach, security
from rig import SYSTEM_PATH, TRUEHZ, Environment, Nomad, base_config, check, job_file, run, truehz_json, wait_for, wait_for_key

PROJECT = Path(__file__).parents[2]
SHEET = "nomad:truehz/sheet"
# What each node's total is set to by hand at first, as a multiple of what this machine measures.
MISRATINGS = [0.5, 0.9, 1.6, 2.2]
# The nodes share this machine's CPUs, so their readings are noisy.
TOLERANT = {"TRUEHZ_TOLERANCE": "60%"}


def commands(heading: str) -> list[str]:
    """The shell blocks of one section of the runbook."""
    sections = (PROJECT / "docs/rollout.md").read_text().split("\n## ")
    (section,) = [text for text in sections if heading in text.split("\n")[0]]
    return re.findall(r"```sh\n(.*?)```", section, re.DOTALL)


class Shell:
    """Runs the runbook's blocks. There is no systemd here, so its `systemctl` only notes what was asked."""

    def __init__(self, folder: Path, nomad: Nomad) -> None:
        self.folder, self.bin = folder, folder / "bin"
        self.bin.mkdir()
        (folder / "packaging").symlink_to(PROJECT / "packaging")
        (self.bin / "nomad").symlink_to(nomad.binary)
        # A fleet's exit code 3 is a verdict, which the checks here judge by themselves. The nodes must not measure all at once.
        truehz = f'[ "$2" != survey ] || set -- "$@" --batch 1 --path {TRUEHZ}\n{TRUEHZ} "$@" || [ "$1 $?" = "fleet 3" ]'
        for name, script in (("sudo", 'exec "$@"'), ("systemctl", 'echo "systemctl $*"'), ("truehz", truehz)):
            (self.bin / name).write_text(f"#!/bin/sh\n{script}\n")
            (self.bin / name).chmod(0o755)

    def __call__(self, block: str, env: Environment) -> str:
        return run("sh", "-ec", block, env=env | TOLERANT | {"PATH": f"{self.bin}:{SYSTEM_PATH}"}, cwd=self.folder).stdout

    def surveying(self, block: str, env: Environment) -> str:
        """Runs a block that starts with a survey. On a noisy host no node may be confident, so that command gets five tries."""
        survey, _, rest = block.partition("\n")
        return self(" || ".join([survey] * 5) + f"\n{rest}", env)


class Client:
    def __init__(self, nomad: Nomad, folder: Path, index: int, total: int) -> None:
        self.nomad, self.name, self.home, self.agent = nomad, f"node-{index}", folder / f"agent-{index}", ExitStack()
        self.config, self.settings = self.home / "nomad.d", self.home / "settings"
        self.config.mkdir(parents=True)
        base_config(self.home, index, without="server").rename(self.config / "base.hcl")
        own = f'name = "{self.name}"\nclient {{\n  servers = ["127.0.0.1:14647"]\n  cpu_total_compute = {total}\n  reserved {{ cpu = 100 }}\n}}\n'
        (self.config / "own.hcl").write_text(own + security(folder, "client"))
        self.settings.write_text(f"TRUEHZ_TOKEN_FILE={folder}/node.token\nTRUEHZ_CONFIG_DIR={self.config}\nTRUEHZ_UNIT_DIR={self.home}/unit\n")
        self.address = f"https://127.0.0.1:{14646 + 10 * index}"

    def restart(self) -> None:
        self.agent.close()
        self.agent.enter_context(self.nomad.agent(self.home, self.config))

    def env(self) -> Environment:
        return self.nomad.env | TOLERANT | {"NOMAD_ADDR": self.address, "NOMAD_TOKEN": "", "TRUEHZ_SETTINGS": str(self.settings)}

    def follow(self, shell: Shell, block: str) -> str:
        output = shell(block.replace("/etc/default/truehz", str(self.settings)) + "true", self.env())
        if "systemctl restart nomad" in output:
            self.restart()
        return output


def start_jobs(nomad: Nomad, folder: Path, total: int) -> list[Path]:
    """Fills the cluster with seeded random jobs, as far as they fit. Returns an update of each."""
    rng, updates = random.Random(19), []
    sizes = [f"cpu = {int(total * share)}" for share in [1.3, *(rng.uniform(0.05, 0.6) for _ in range(11))]]
    for index, size in enumerate(sizes):
        path = job_file(folder, f"job-{index}", size, "exec sleep 3000", kind="service")
        if can_place(nomad, path):
            nomad("job", "run", "-detach", path)
            wait_for("the job to run", lambda name=path.stem: name in running(nomad))  # type: ignore[misc]
            updates.append(job_file(folder, path.stem, size, "exec sleep 3001", kind="service"))
    return updates


def running(nomad: Nomad) -> set[str]:
    return {row["JobID"] for row in nomad.get("alloc", "status") or [] if row["ClientStatus"] == "running"}


def can_place(nomad: Nomad, job: Path) -> bool:
    """By a dry run of Nomad's own scheduler."""
    return "All tasks successfully allocated" in nomad("job", "plan", job, code=None).stdout


def over_allocated(nomad: Nomad, node: Any) -> bool:
    """By Nomad's own sums."""
    found = re.search(r"Allocated Resources\n.*\n(\d+)/(\d+) MHz", nomad("node", "status", node["ID"]).stdout)
    assert found
    return int(found[1]) > int(found[2])


def carry_out(shell: Shell, clients: list[Client], updates: list[Path], options: list[str], block: str) -> Any:
    """Plans, runs the block on every node whatever the plan says, and compares what Nomad then says with the plan."""
    nomad = clients[0].nomad

    def totals() -> dict[str, int]:
        return {node["Name"]: node["NodeResources"]["Cpu"]["CpuShares"] for node in nomad.ready_nodes(len(clients))}

    plan = truehz_json("fleet", "plan", *options, env=nomad.env | TOLERANT, cwd=shell.folder, code=None)
    check("what the plan could not check", plan["unchecked"], [])
    refused = sorted(node["name"] for node in plan["nodes"] if node["over_allocated"])
    wanted = {node["name"]: node["total_mhz" if node["over_allocated"] else "planned_mhz"] for node in plan["nodes"]}
    placeable = [job for job in updates if can_place(nomad, job)]
    outputs = {client.name: client.follow(shell, block) for client in clients}
    check("the nodes on which apply refuses", [name for name, output in outputs.items() if "would-over-allocate" in output], refused)
    check("those nodes are restarted", any("systemctl" in outputs[name].split("[would-over-allocate]")[-1] for name in refused), False)

    wait_for(f"the planned totals {wanted}", lambda: totals() == wanted, 90)
    print(f"ok: the totals are as planned: {wanted}")
    check("the over-allocated nodes", [node["Name"] for node in nomad.ready_nodes(len(clients)) if over_allocated(nomad, node)], [])
    named = {finding["group"]["job"] for finding in plan["findings"] if finding["group"]}
    check("the groups that fail to place, and that the plan did not name", [job.stem for job in placeable if job.stem not in named and not can_place(nomad, job)], [])
    return plan


def follow_runbook(shell: Shell, clients: list[Client], updates: list[Path]) -> None:
    nomad, planned_options = clients[0].nomad, ["--sheet", SHEET, "--survey", "survey.json"]
    shell(commands("Get access")[0], nomad.env)
    check("the modes of the token files", {path.stat().st_mode & 0o777 for path in shell.folder.glob("*.token")}, {0o600})
    nomad.env["NOMAD_TOKEN"] = (shell.folder / "operator.token").read_text().strip()
    shell.surveying(commands("Survey")[0], nomad.env)
    print(shell(commands("Plan")[0], nomad.env))
    (change,) = commands("Roll out")
    plan = carry_out(shell, clients, updates, planned_options, change)
    check("the first rollout has harm to find", (plan["verdict"], any(node["over_allocated"] for node in plan["nodes"])), ("harm", True))

    scale = plan["least_fitting_scale"]
    plan = carry_out(shell, clients, updates, [*planned_options, "--scale", scale], f"echo TRUEHZ_SCALE={scale} >>/etc/default/truehz\n{change}")
    check(f"harm at the least fitting scale, {scale}", plan["verdict"] == "harm", False)
    print(shell(commands("Verify")[0], nomad.env))
    check("verify", truehz_json("fleet", "--sheet", SHEET, "--check", env=nomad.env | TOLERANT)["flags"], [])
    for client in clients:
        check(f"status on {client.name}", truehz_json("status", env=client.env(), code=None)["state"], "in-force")

    sums = re.search(r"CPU total of \d+ nodes: (\d+)(?: -> (\d+))?", shell.surveying(commands("Change the basis")[0], nomad.env))
    check("the work basis, scaled, keeps the total to 0.2%", sums and abs(int(sums[2] or sums[1]) / int(sums[1]) - 1) < 0.002, True)
    (entry,) = truehz_json("sheet", "show", SHEET, env=nomad.env)["kinds"]
    shell(commands("Correct a sheet entry")[0], nomad.env | {"KIND": entry["kind"][:6], "MHZ": str(entry["mhz_per_cpu"]["all"] + 100)})
    carry_out(shell, clients, updates, planned_options, change)
    check("a node's token cannot write the sheet", "403" in run(TRUEHZ, "sheet", "set", SHEET, entry["kind"], 3000, env=clients[0].env(), code=1).stderr, True)

    plan_removal, removal = commands("Roll back")
    shell(plan_removal, nomad.env)
    carry_out(shell, clients, updates, ["--remove"], removal)


def check_rights(nomad: Nomad) -> None:
    """A rule for one namespace hides it from a token that may read all the others."""
    nomad("namespace", "apply", "team")
    read = '{ capabilities = ["list-jobs", "read-job"] }'
    denied = f'namespace "*" {read}\nnamespace "team" {{ policy = "deny" }}'
    for name, rules in (("nodes-only", ""), ("denies-one", denied), ("one-namespace", f'namespace "default" {read}'),
                        ("cannot-list", 'namespace "*" { capabilities = ["read-job"] }')):
        env = nomad.env | {"NOMAD_TOKEN": nomad.token_for(name, f'node {{ policy = "read" }}\n{rules}')}
        check(f"a plan with the token {name} says what it missed", bool(truehz_json("fleet", "plan", "--remove", env=env, code=None)["unchecked"]), True)
        check(f"fleet with the token {name}", bool(truehz_json("fleet", env=env)["unchecked"]), name != "cannot-list")


def main() -> None:
    total = json.loads(run(TRUEHZ, "--format", "json").stdout)["total_compute_mhz"]
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        folder = Path(scratch)
        nomad, home = reach(folder, is_secure=True), folder / "agent-0"
        base = base_config(home, without="client")
        (home / "own.hcl").write_text(security(folder, "server"))
        stack.enter_context(nomad.agent(home, base, home / "own.hcl"))
        wait_for_key(home)
        management = nomad.env["NOMAD_TOKEN"] = wait_for("the first token", lambda: nomad.get("acl", "bootstrap"))["SecretID"]
        clients = [Client(nomad, folder, index, int(total * factor)) for index, factor in enumerate(MISRATINGS, 1)]
        for client in clients:
            stack.enter_context(client.agent)
            client.restart()
        nomad.ready_nodes(len(clients))
        follow_runbook(Shell(folder, nomad), clients, start_jobs(nomad, folder, total))
        nomad.env["NOMAD_TOKEN"] = management
        check_rights(nomad)
        nomad.purge_jobs()


if __name__ == "__main__":
    main()
