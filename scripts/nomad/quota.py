"""Seeded random jobs on a real Nomad: truehz's sum, before and after placement, is what the agent says is allocated."""

import json
import random
import tempfile
import time
from pathlib import Path
from typing import Any

from rig import TRUEHZ, VERSION, Nomad, base_config, check, run, truehz_json, wait_for, wait_for_key

JOBS = 25
HAS_SECRETS = not VERSION.startswith(("1.6", "1.7"))
LIFECYCLES = [None, None, ("prestart", False), ("prestart", True), ("poststop", False), ("poststart", False), ("poststart", True)]


def task(name: str, resources: dict[str, int], lifecycle: tuple[str, bool] | None = None) -> dict[str, Any]:
    stays = lifecycle is None or lifecycle[1]
    return {
        "Name": name,
        "Driver": "raw_exec",
        "Config": {"command": "/bin/sleep", "args": ["600" if stays else "0"]},
        "Resources": resources,
        "Lifecycle": lifecycle and {"Hook": lifecycle[0], "Sidecar": lifecycle[1]},
        "LogConfig": {"Disabled": True, "MaxFiles": 1, "MaxFileSizeMB": 1},
    }


def random_job(rng: random.Random, name: str) -> dict[str, Any]:
    def resources() -> dict[str, int]:
        chosen = {"CPU": rng.randint(1, 900), "MemoryMB": rng.randint(10, 300), "SecretsMB": rng.randint(1, 9) * HAS_SECRETS}
        return {key: amount for key, amount in chosen.items() if amount and rng.random() < 0.8}

    def group(index: int) -> dict[str, Any]:
        others = [task(f"t{number}", resources(), rng.choice(LIFECYCLES)) for number in range(rng.randint(0, 3))]
        return {"Name": f"g{index}", "Count": rng.randint(1, 2), "Tasks": [task("main", resources()), *others]}

    groups = [group(index) for index in range(rng.randint(1, 3))]
    if rng.random() < 0.4:
        reserving = rng.choice(groups[0]["Tasks"])
        groups[0]["Count"], reserving["Resources"] = 1, {"Cores": 1, "MemoryMB": 20}
    return {"ID": name, "Type": "service", "Datacenters": ["dc1"], "TaskGroups": groups}


def live(nomad: Nomad) -> list[Any]:
    return [row for row in nomad.api("/v1/allocations?task_states=false") if row["ClientStatus"] in ("pending", "running")]


def allocated() -> tuple[int, int]:
    nomad = Nomad({"NOMAD_ADDR": "http://127.0.0.1:14656"})
    gauges = {gauge["Name"]: int(gauge["Value"]) for gauge in nomad.api("/v1/metrics")["Gauges"]}
    return gauges.get("nomad.client.allocated.cpu", -1), gauges.get("nomad.client.allocated.memory", -1)


def summed(nomad: Nomad, spec: Path, job: dict[str, Any] | None = None) -> tuple[int, int]:
    with_job = ["--job", "-"] if job else []
    found = truehz_json("quota", "check", spec, "--namespace", "default", *with_job, env=nomad.env, input=json.dumps({"Job": job}))
    cpu, memory = (finding["with_job" if job else "used"] for finding in found["findings"])
    return cpu, memory


def place(nomad: Nomad, job: dict[str, Any]) -> None:
    count = len(live(nomad)) + sum(group["Count"] for group in job["TaskGroups"])
    nomad.api("/v1/jobs", {"Job": job})
    wait_for(f"{count} allocations", lambda: len(live(nomad)) == count)


def without_secrets(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if key != "SecretsMB"}


def compare(nomad: Nomad, spec: Path, job: dict[str, Any]) -> None:
    before = summed(nomad, spec, job)
    # The scheduler adds the secrets folder to a task's memory, and the client takes it off again before it reports.
    reported = summed(nomad, spec, json.loads(json.dumps(job), object_hook=without_secrets))
    place(nomad, job)
    check(f"{job['ID']}, before and after placement", before, summed(nomad, spec))
    deadline = time.monotonic() + 40
    while allocated() != reported and time.monotonic() < deadline:
        time.sleep(0.3)
    check(f"what the agent reports for {json.dumps(job) if allocated() != reported else 'it'}", allocated(), reported)


def check_pages(nomad: Nomad, spec: Path) -> None:
    """An allocation with a shorter index than the others makes an old Nomad's first page come back for ever."""
    many = {"Name": "g", "Count": 270, "EphemeralDisk": {"SizeMB": 10}, "Tasks": [task("t", {"CPU": 3, "MemoryMB": 10})]}
    before = summed(nomad, spec)
    place(nomad, {"ID": "many", "Type": "batch", "Datacenters": ["dc1"], "TaskGroups": [many]})
    indices = [str(row["CreateIndex"]) for row in nomad.api("/v1/allocations")]
    check("an early index sorts after a late one as text", max(indices) > max(indices, key=int), True)
    check("more than one page", summed(nomad, spec), (before[0] + 810, before[1] + 2700))
    check("and its usage", truehz_json("quota", "usage", env=nomad.env)["namespaces"][0]["cpu_mhz"], before[0] + 810)


def main() -> None:
    rng = random.Random(1)
    with tempfile.TemporaryDirectory() as scratch:
        folder, nomad = Path(scratch), Nomad()
        own, spec = folder / "own.hcl", folder / "quota.hcl"
        telemetry = 'telemetry {\n publish_node_metrics = true\n disable_hostname = true\n collection_interval = "200ms"\n}\n'
        own.write_text(telemetry + 'client {\n servers = ["127.0.0.1:14647"]\n cpu_total_compute = 100000\n memory_total_mb = 100000\n}\n')
        run(TRUEHZ, "quota", "spec", "q", "--cpu", 10**6, "--memory", 10**6, "--output", spec)
        # The server has to believe in the client for a while after that has gone.
        patience = folder / "patience.hcl"
        patience.write_text('server { heartbeat_grace = "10m" }\n')
        server, client = folder / "server", folder / "client"
        with nomad.agent(server, base_config(server, without="client"), patience):
            wait_for_key(server)
            with nomad.agent(client, base_config(client, 1, without="server"), own):
                nomad.ready_nodes(1)
                for number in range(JOBS):
                    compare(nomad, spec, random_job(rng, f"job-{number}"))
                    nomad.purge_jobs()
            # With the client gone, hundreds of allocations stay pending, and start no process.
            check_pages(nomad, spec)


if __name__ == "__main__":
    main()
