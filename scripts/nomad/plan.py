"""Holds `fleet plan` against Nomad's own scheduler, over seeded random jobs and changes on four real clients.

Each trial places some jobs, plans a change, makes it, and asks the scheduler in dry runs what it can place before and after.
The tasks wait for a Variable that never comes. So they hold their resources, and start no process.
"""

import json
import random
import tempfile
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from rig import TRUEHZ, Nomad, base_config, check, run, truehz_json, wait_for, wait_for_key

TRIALS = 120
Job = dict[str, Any]

# Each client's clock, and what sets it apart. The first two are of one computed class while their scales are the same.
CLIENTS = [
    (3000, 'meta { rack = "a" }'),
    (3000, 'meta { rack = "a" }\n reserved { cpu = 300 }'),
    (4000, 'meta { rack = "b" }\n host_volume "data" { path = "/tmp" }'),
    (3000, 'node_pool = "batch"'),
]
CONSTRAINTS = [
    ("${meta.rack}", "=", "a"),
    ("${meta.rack}", "=", "b"),
    ("${node.unique.name}", "=", "node-1"),
    ("${attr.nomad.version}", "semver", ">= 1.6.0"),
    ("${attr.kernel.name}", "regexp", "^lin"),
    ("", "distinct_hosts", "true"),
    ("${attr.cpu.totalcompute}", ">=", "4500"),
]


class Client:
    def __init__(self, nomad: Nomad, folder: Path, index: int) -> None:
        self.nomad, self.name, self.home, self.agent = nomad, f"node-{index}", folder / f"agent-{index}", ExitStack()
        self.config, self.machine, self.total = self.home / "nomad.d", self.home / "machine", 0
        mhz, own = CLIENTS[index - 1]
        self.config.mkdir(parents=True)
        base_config(self.home, index, without="server").rename(self.config / "base.hcl")
        (self.config / "own.hcl").write_text(f'name = "{self.name}"\nclient {{\n servers = ["127.0.0.1:14647"]\n memory_total_mb = 2000\n {own}\n}}\n')
        # `apply` gets a made-up machine, so that its totals do not depend on this one's clock.
        (self.machine / "proc").mkdir(parents=True)
        (self.machine / "proc/cpuinfo").write_text("".join(f"processor : {cpu}\nmodel name : Example\nflags : hypervisor\n\n" for cpu in range(2)))
        measurement = {"assumed": False, "load": "light", "cpus": [{"id": cpu, "sustained": mhz, "doubts": []} for cpu in range(2)]}
        (self.machine / "truehz-capture.json").write_text(json.dumps({"format": 1, "live": {}, "cpus": "0-1", "measurement": measurement, "unreadable": {}}))

    def change(self, scale: float) -> None:
        places = ["--config-dir", self.config, "--unit-dir", self.home / "unit", "--root", self.machine]
        found = truehz_json("apply", *places, "--scale", scale, "--allow-over-allocation")
        self.total = found["total_compute_mhz"]
        if found["restart_required"]:
            self.agent.close()
            self.agent.enter_context(self.nomad.agent(self.home, self.config))


def wait_for_totals(nomad: Nomad, clients: list[Client]) -> None:
    def totals() -> dict[str, int]:
        return {node["Name"]: node["NodeResources"]["Cpu"]["CpuShares"] for node in nomad.api("/v1/nodes?resources=true") if node["Status"] == "ready"}

    wait_for("the new totals", lambda: totals() == {client.name: client.total for client in clients})


def random_job(rng: random.Random, name: str) -> Job:
    kind = rng.choices(["service", "system", "batch"], [6, 1, 2])[0]
    largest = {"service": 2400, "system": 900, "batch": 5000}[kind]
    resources = {"Cores": 1} if rng.random() < 0.12 else {"CPU": rng.randint(100, largest)}
    task = {
        "Name": "t",
        "Driver": "raw_exec",
        "Config": {"command": "/bin/true"},
        "Resources": resources | {"MemoryMB": rng.choice([50, 50, 50, 700])},
        "Templates": [{"EmbeddedTmpl": '{{ with nomadVar "never" }}{{ end }}', "DestPath": "local/never"}],
        "LogConfig": {"Disabled": True, "MaxFiles": 1, "MaxFileSizeMB": 1},
    }
    group: dict[str, Any] = {"Name": "g", "Count": rng.choice([1, 1, 2, 3]) if kind == "service" else 1, "Tasks": [task]}
    if kind == "service" and rng.random() < 0.35:
        group["Update"] = {"Canary": rng.choice([1, group["Count"]])}
    if rng.random() < 0.15:
        group["Volumes"] = {"v": {"Name": "v", "Type": "host", "Source": "data"}}
    if rng.random() < 0.1:
        group["Networks"] = [{"ReservedPorts": [{"Label": "p", "Value": rng.randint(5000, 5002)}]}]
    if rng.random() < 0.45:
        group["Constraints"] = [dict(zip(("LTarget", "Operand", "RTarget"), rng.choice(CONSTRAINTS), strict=True))]
    return {"ID": name, "Type": kind, "Datacenters": ["*"], "NodePool": rng.choices(["default", "batch", "all"], [7, 1, 2])[0], "TaskGroups": [group]}


def placements(nomad: Nomad, job: Job) -> int:
    """By a dry run: how many nodes a system job gets, and for any other 1 if all of it can be placed."""
    answer = nomad.api(f"/v1/job/{job['ID']}/plan", {"Job": job, "Diff": True})
    if job["Type"] != "system":
        return int(not answer["FailedTGAllocs"])
    updates = answer["Annotations"]["DesiredTGUpdates"].get("g", {})
    failed = (answer["FailedTGAllocs"] or {}).get("g", {})
    return int(updates.get("Place", 0) + updates.get("DestructiveUpdate", 0) - failed.get("NodesExhausted", 0))


def updates_of(job: Job) -> list[Job]:
    """An update as the job asks for it, and one that replaces every allocation at once."""
    updated = json.loads(json.dumps(job))
    updated["TaskGroups"][0]["Tasks"][0]["Env"] = {"VERSION": "2"}
    at_once = json.loads(json.dumps(updated))
    at_once["TaskGroups"][0]["Update"] = {"MaxParallel": 0, "Canary": 0}
    return [updated, at_once]


def live(nomad: Nomad) -> list[Any]:
    return [row for row in nomad.api("/v1/allocations?resources=true&task_states=false") if row["ClientStatus"] in ("pending", "running")]


def submit(nomad: Nomad, job: Job) -> None:
    evaluation = nomad.api("/v1/jobs", {"Job": job})["EvalID"]
    if evaluation:
        wait_for("the job's evaluation", lambda: nomad.api(f"/v1/evaluation/{evaluation}")["Status"] != "pending")


def start(nomad: Nomad, jobs: list[Job]) -> list[Job]:
    """Submits the jobs that can be placed, and returns those."""
    started = []
    for job in jobs:
        if placements(nomad, job):
            submit(nomad, job)
            started.append(job)
    return started


def stop(nomad: Nomad, jobs: list[Job]) -> None:
    names = {job["ID"] for job in jobs}
    for name in names:
        nomad.api(f"/v1/job/{name}", method="DELETE")
    wait_for("the allocations to end", lambda: all(row["JobID"] not in names for row in live(nomad)))


def is_over_allocated(nomad: Nomad) -> bool:
    held: Counter[str] = Counter()
    for row in live(nomad):
        held[row["NodeID"]] += row["AllocatedResources"]["Tasks"]["t"]["Cpu"]["CpuShares"]
    nodes = nomad.api("/v1/nodes?resources=true")
    return any(held[node["ID"]] + node["ReservedResources"]["Cpu"]["CpuShares"] > node["NodeResources"]["Cpu"]["CpuShares"] for node in nodes)


def has_lost(before: list[int], after: list[int]) -> bool:
    return any(now < earlier for earlier, now in zip(before, after, strict=True))


def trial(nomad: Nomad, clients: list[Client], rng: random.Random, number: int, counts: Counter[str]) -> None:
    jobs = [random_job(rng, f"job-{number}-{index}") for index in range(rng.randint(3, 8))]
    scale = rng.randint(30, 115) / 100
    chosen = clients if rng.random() < 0.5 else rng.sample(clients, rng.randint(1, 2))

    # A batch job waits for a dispatch, which can wait for other jobs to end. So it is tried beside the system jobs alone.
    system = start(nomad, [job for job in jobs if job["Type"] == "system"])
    idle = [job | {"ParameterizedJob": {}} for job in jobs if job["Type"] == "batch"]
    dispatches = [job | {"ID": f"{job['ID']}-dispatch"} for job in jobs if job["Type"] == "batch"]
    idle_before = [placements(nomad, job) for job in dispatches]
    for job in idle:
        submit(nomad, job)
    services = start(nomad, [job for job in jobs if job["Type"] == "service"])
    updates = [update for job in system + services for update in updates_of(job)]
    before = [placements(nomad, job) for job in updates]
    at_once_before = [placements(nomad, job) for job in dispatches]

    plan = truehz_json("fleet", "plan", "--scale", scale, "--node", ",".join(client.name for client in chosen), env=nomad.env, code=None)
    for client in chosen:
        client.change(scale)
    wait_for_totals(nomad, clients)
    if {node["name"]: node["planned_mhz"] for node in plan["nodes"]} != {client.name: client.total for client in chosen}:
        check("the planned totals", plan["nodes"], "those that apply wrote")

    is_harmful = is_over_allocated(nomad) or has_lost(before, [placements(nomad, job) for job in updates])
    must_wait = has_lost(at_once_before, [placements(nomad, job) for job in dispatches])
    stop(nomad, idle + services)
    is_harmful |= has_lost(idle_before, [placements(nomad, job) for job in dispatches])
    stop(nomad, system)

    outcome = f"{'harmful' if is_harmful else 'harmless'}, {plan['verdict']}"
    counts[outcome] += 1
    counts["safe, but a dispatch that could start at once must now wait"] += plan["is_safe"] and must_wait
    if is_harmful == plan["is_safe"]:
        print(f"trial {number}: {outcome}: {[(finding['cause'], finding['group'], finding['node']) for finding in plan['findings']]}", flush=True)
    if is_harmful and plan["is_safe"]:
        print(scale, [client.name for client in chosen], json.dumps(idle + system + services), flush=True)


def main() -> None:
    rng = random.Random(29)
    counts: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        folder, nomad = Path(scratch), Nomad()
        server, own = folder / "server", folder / "server.hcl"
        # With preemption, a system job that lacks room would look placed.
        own.write_text('server {\n heartbeat_grace = "10m"\n default_scheduler_config {\n preemption_config {\n system_scheduler_enabled = false\n }\n }\n}\n')
        stack.enter_context(nomad.agent(server, base_config(server, without="client"), own))
        wait_for_key(server)
        clients = [Client(nomad, folder, index) for index in range(1, len(CLIENTS) + 1)]
        for client in clients:
            stack.enter_context(client.agent)
            client.change(1)
        wait_for_totals(nomad, clients)
        run(TRUEHZ, "fleet", "plan", env=nomad.env)
        for number in range(TRIALS):
            trial(nomad, clients, rng, number, counts)

    for outcome, count in sorted(counts.items()):
        print(f"{outcome}: {count}")
    harmless = sum(count for outcome, count in counts.items() if outcome.startswith("harmless"))
    check("false safe verdicts", counts["harmful, safe"], 0)
    check("at least a fifth of the trials are harmful, and as many harmless", TRIALS / 5 <= harmless <= TRIALS * 4 / 5, True)
    check("under a quarter of the harmless changes are not called safe", harmless - counts["harmless, safe"] < harmless / 4, True)


if __name__ == "__main__":
    main()
