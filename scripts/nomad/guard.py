"""The guard in `apply`, and `status` around a restart, on a real server and client: plain, then with ACLs."""

import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from rig import Environment, Nomad, base_config, check, job_file, truehz_json, wait_for, wait_for_key

POLICY = (Path(__file__).parents[2] / "packaging/node-policy.hcl").read_text()
DENIES_TEAM = POLICY + 'namespace "team" { policy = "deny" }'
# No machine that runs this is near it, so that removing the drop-in always lowers the total.
TOTAL, RESERVED, HELD = 900_000, 100, 800_000


class Node:
    def __init__(self, nomad: Nomad, home: Path, acl: str) -> None:
        self.nomad, self.home, self.config, self.agent = nomad, home, home / "nomad.d", ExitStack()
        self.config.mkdir(parents=True)
        base_config(home, 1, without="server").rename(self.config / "base.hcl")
        (self.config / "own.hcl").write_text(f'{acl}client {{\n servers = ["127.0.0.1:14647"]\n reserved {{ cpu = {RESERVED} }}\n}}\n')
        self.env: Environment = {"NOMAD_ADDR": nomad.env["NOMAD_ADDR"], "TRUEHZ_DURATION": "50ms"}

    def restart(self) -> None:
        self.agent.close()
        self.agent.enter_context(self.nomad.agent(self.home, self.config))

    def apply(self, *arguments: object, code: int | None = None, **env: str) -> tuple[str, int | None]:
        """The reason, and the total that is stored afterwards."""
        places = ["--config-dir", self.config, "--unit-dir", self.home / "unit"]
        found = truehz_json("apply", *places, *arguments, env=self.env | env, code=code)
        return found["reason"], found["total_compute_mhz"]

    def status(self, **env: str) -> Any:
        return truehz_json("status", "--config-dir", self.config, env=self.env | env, code=None)

    def wait_for_total(self, total: int) -> None:
        wait_for(f"a total of {total}", lambda: self.nomad.ready_nodes(1)[0]["NodeResources"]["Cpu"]["CpuShares"] == total)


def check_rights(node: Node, nomad: Nomad) -> None:
    nomad("acl", "policy", "apply", "denies-team", "-", input=DENIES_TEAM)
    nomad("acl", "role", "create", "-name=denies-team", "-policy=denies-team")
    by_role = nomad("acl", "token", "create", "-role-name=denies-team", "-t", "{{ .SecretID }}").stdout.strip()
    for name, token in (("no token", ""), ("a policy that denies the job's namespace", nomad.token_for("denies-team", DENIES_TEAM)), ("such a role", by_role)):
        check(f"with {name}", node.apply("--total-mhz", 5000, NOMAD_TOKEN=token), ("would-over-allocate", TOTAL))
    check("status with that role says that its sum may be low", "too low" in node.status(NOMAD_TOKEN=by_role)["unchecked"][0], True)
    check("status with no token names the right", "node:read" in node.status(NOMAD_TOKEN="")["why"], True)


def exercise(node: Node, nomad: Nomad, folder: Path) -> None:
    refused = ("would-over-allocate", TOTAL)
    nomad("namespace", "apply", "team")
    nomad("job", "run", "-namespace=team", job_file(folder, "web", f"cpu = {HELD}", "exec sleep 600"))
    check("a total that the job does not fit", node.apply("--total-mhz", HELD + RESERVED - 1), refused)
    check("removing the drop-in", node.apply("--remove"), refused)
    check("with no server", node.apply("--total-mhz", TOTAL - 1, NOMAD_ADDR="http://127.0.0.1:1"), refused)
    if "NOMAD_TOKEN" in node.env:
        check_rights(node, nomad)

    node.agent.close()
    check("with the agent stopped, and the node still ready", node.apply("--total-mhz", 5000), refused)
    node.restart()
    check("a total that just fits", node.apply("--total-mhz", HELD + RESERVED), ("policy-changed", HELD + RESERVED))
    check("with the override", node.apply("--total-mhz", 5000, "--allow-over-allocation"), ("policy-changed", 5000))
    before = node.status()
    check("status before the restart", (before["state"], before["fits_after_restart"]), ("restart-pending", False))

    # This agent cannot find its server, so it stays where every agent is for a moment after a restart.
    own = (node.config / "own.hcl").read_text()
    (node.config / "own.hcl").write_text(own.replace("14647", "1"))
    node.restart()
    wait_for("status to see the restart", lambda: node.status()["state"] == "registering", 30)
    print("ok: status before the node has registered again: registering")
    (node.config / "own.hcl").write_text(own)
    node.restart()
    node.wait_for_total(5000)
    check("status afterwards", node.status()["state"], "over-allocated")


def reboot(node: Node, nomad: Nomad, folder: Path) -> None:
    """The node is away for long enough to be marked down, and boots with a lower setting."""
    def job_states() -> list[str]:
        return [row["ClientStatus"] for row in nomad.api("/v1/job/web/allocations")]

    nomad("job", "run", "-detach", job_file(folder, "web", f"cpu = {HELD}", "exec sleep 600", kind="service"))
    wait_for("the job to run", lambda: job_states() == ["running"])
    node.agent.close()
    wait_for("the node to be down, and its job lost", lambda: nomad.api("/v1/nodes")[0]["Status"] == "down" and job_states() == ["lost"])
    check("a lower total for a node that is down", node.apply("--total-mhz", 5000), ("would-over-allocate", TOTAL))
    check("the same at a boot", node.apply("--boot", "--total-mhz", 5000, code=0), ("would-over-allocate", TOTAL))
    node.restart()
    # The client restores the lost allocation too, and then stops it.
    wait_for("the job to come back", lambda: sorted(job_states()) == ["complete", "running"])
    print("ok: the job has come back")
    check("status with that setting", node.status(TRUEHZ_TOTAL_MHZ="5000")["state"], "apply-pending")

    base = node.config / "base.hcl"
    base.write_text(base.read_text().replace(f"{node.home}/data", f"{node.home}/other"))
    own_agent = "http://127.0.0.1:14656"
    check("with a data_dir that is not the agent's", node.apply("--total-mhz", 5000, NOMAD_ADDR=own_agent), ("would-over-allocate", TOTAL))


def on_a_cluster(scene: Callable[[Node, Nomad, Path], None], grace: str, acl: str = "") -> None:
    """`grace` is how long the server believes in a silent client."""
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        folder, nomad = Path(scratch), Nomad()
        server, own = folder / "server", folder / "server.hcl"
        own.write_text(f'{acl}server {{ heartbeat_grace = "{grace}" }}\n')
        stack.enter_context(nomad.agent(server, base_config(server, without="client"), own))
        wait_for_key(server)
        node = Node(nomad, folder / "client", acl)
        if acl:
            nomad.env["NOMAD_TOKEN"] = wait_for("the first token", lambda: nomad.get("acl", "bootstrap"))["SecretID"]
            node.env["NOMAD_TOKEN"] = nomad.token_for("node", POLICY)
        check("a new node needs no server", node.apply("--total-mhz", TOTAL, NOMAD_ADDR="http://127.0.0.1:1"), ("first-run", TOTAL))
        stack.enter_context(node.agent)
        node.restart()
        node.wait_for_total(TOTAL)
        scene(node, nomad, folder)
        nomad.purge_jobs()


def main() -> None:
    print("Plain:", flush=True)
    on_a_cluster(exercise, "10m")
    print("With ACLs:", flush=True)
    on_a_cluster(exercise, "10m", "acl { enabled = true }\n")
    print("A reboot:", flush=True)
    on_a_cluster(reboot, "10s")


if __name__ == "__main__":
    main()
