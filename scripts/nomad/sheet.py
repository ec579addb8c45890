"""The three ways to one total, on a real Nomad with ACLs and the policies that the package ships."""

import json
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from rig import TRUEHZ, Environment, Nomad, base_config, check, run, truehz_json, wait_for, wait_for_key

PACKAGING = Path(__file__).parents[2] / "packaging"
OPERATOR = """node { policy = "read" }
namespace "default" {
  capabilities = ["submit-job", "read-job", "read-logs"]
  variables {
    path "truehz/sheet/*" { capabilities = ["list", "read", "write", "destroy"] }
  }
}"""
SHEET = "nomad:truehz/sheet"
# This machine's own readings need only be of one kind, so their noise must not matter.
LIVE = ["--cpus", "all", "--tolerance", "60%"]


def made_up(folder: Path, mhz: int, model: str = "Example") -> Path:
    """An unpacked capture of a guest that measured this clock, with a configuration folder in it."""
    (folder / "proc").mkdir(parents=True)
    (folder / "nomad.d").mkdir()
    (folder / "proc/cpuinfo").write_text(f"processor : 0\nmodel name : {model}\ncpu MHz : 2500\nflags : hypervisor\n")
    measurement = {"assumed": False, "load": "light", "cpus": [{"id": 0, "sustained": mhz, "doubts": []}]}
    (folder / "truehz-capture.json").write_text(json.dumps({"format": 1, "live": {}, "cpus": "0", "measurement": measurement, "unreadable": {}}))
    return folder


def apply(config: Path, *arguments: object, env: Environment) -> Any:
    return truehz_json("apply", "--config-dir", config, "--unit-dir", config.parent / "unit", *arguments, env=env)


def check_with_nobody_there(folder: Path, node: Environment, nomad: Nomad) -> None:
    def boot(root: Path, env: Environment = node) -> Any:
        return apply(root / "nomad.d", "--root", root, "--sheet", SHEET, "--publish", env=env)

    roots = [made_up(folder / f"node-{index}", 3200 + 20 * index) for index in range(20)]
    with ThreadPoolExecutor(len(roots)) as pool:
        totals = {outcome["total_compute_mhz"] for outcome in pool.map(boot, roots)}
    check("figures among twenty nodes that start at once", len(totals), 1)
    check("a slow node's total", boot(made_up(folder / "slow", 2100))["total_compute_mhz"], 2100)
    for name, env in (("no token", {"TRUEHZ_TOKEN_FILE": ""}), ("no server", {"NOMAD_ADDR": "http://127.0.0.1:1"})):
        found = boot(roots[0], node | env)
        check(f"with {name}", ({found["total_compute_mhz"]}, found["reason"]), (totals, "sheet-unreachable"))
    token = Path(node["TRUEHZ_TOKEN_FILE"]).read_text().strip()
    check("the token is in a drop-in", any(token in (root / "nomad.d/zz-truehz.json").read_text() for root in roots), False)
    refused = run(TRUEHZ, "sheet", "build", roots[0], "-o", "nomad:other/sheet", env=node, code=1)
    check("the node's token outside its path", "403" in refused.stderr, True)
    kind = truehz_json("--root", roots[0])["machine"]["kind"]
    check("as Nomad shows it", {int(nomad.api(f"/v1/var/truehz/sheet/{kind}")["Items"]["mhz_per_cpu"])}, totals)


def check_vote(folder: Path, node: Environment, operator: Environment) -> None:
    """After a first publisher that is 30% slow, twenty nodes boot at once."""
    def boot(index: int) -> int:
        root = roots[index]
        options = ["--config-dir", root / "nomad.d", "--unit-dir", root / "unit", "--root", root, "--sheet", SHEET, "--publish"]
        return int(run(TRUEHZ, "apply", *options, "--format", "mhz", env=node).stdout)

    roots = [made_up(folder / f"voter-{index}", 3200 + 20 * index if index else 2300, "Voter") for index in range(21)]
    check("the first publisher's total", boot(0), 2300)
    with ThreadPoolExecutor(20) as pool:
        list(pool.map(boot, range(1, 21)))
    entry = next(row for row in truehz_json("sheet", "show", SHEET, env=operator)["kinds"] if row["kind"].startswith("voter"))
    check("the entry after the vote", (entry["readings"], entry["authority"], entry["mhz_per_cpu"]["all"] >= 3200), (9, "established", True))
    check("the totals at the next boot", [boot(0), {boot(index) for index in range(1, 21)}], [2300, {entry["mhz_per_cpu"]["all"]}])


def check_format_1(operator: Environment, nomad: Nomad) -> None:
    """A Variable as release 0.3 wrote it."""
    path = "truehz/sheet/old-00000000"
    nomad("var", "put", path, "format=1", "basis=measured", "mhz_per_cpu=2950", "lowest_mhz=2900", "highest_mhz=3000", "readings=12")
    entry = next(row for row in truehz_json("sheet", "show", SHEET, env=operator)["kinds"] if row["kind"].startswith("old"))
    check("an entry of format 1", (entry["mhz_per_cpu"]["all"], entry["readings"], entry["authority"]), (2950, 12, "established"))
    run(TRUEHZ, "sheet", "set", SHEET, "old", 2900, env=operator)
    items = nomad.api(f"/v1/var/{path}")["Items"]
    check("after a write", [items[key] for key in ("format", "chosen", "readings", "unlisted_readings")], ["2", "true", "[2900, 3000]", "10"])
    nomad("var", "purge", path)


def check_editing(node: Environment, operator: Environment, nomad: Nomad) -> None:
    kind = next(row["kind"] for row in truehz_json("sheet", "show", SHEET, env=operator)["kinds"] if row["kind"].startswith("voter"))
    nomad("var", "put", "-force", f"truehz/sheet/{kind}", "mhz_per_cpu=3000")
    shown = truehz_json("sheet", "show", SHEET, env=operator, code=1)
    check("after `nomad var put`, the entries that can and cannot be read", (len(shown["kinds"]), len(shown["unreadable"])), (1, 1))
    check("after `sheet set`", truehz_json("sheet", "set", SHEET, "voter", 3000, env=operator)["unreadable"], [])
    check("the Variables after `sheet remove`", (len(truehz_json("sheet", "remove", SHEET, "voter", env=operator)["removed"]), len(nomad.api("/v1/vars"))), (1, 1))
    reader = operator | {"NOMAD_TOKEN": nomad.token_for("reader", OPERATOR.replace(', "write", "destroy"', ""))}
    for what, env, command, message in (
        ("a list without rights", node, ["sheet", "show", "nomad:other"], "403"),
        ("a namespace that does not exist", nomad.env | {"NOMAD_NAMESPACE": "typo"}, ["sheet", "set", SHEET, kind, "3000"], "no namespace"),
        ("a survey that could not save", reader, ["fleet", "survey", "--yes", "--save-sheet", SHEET], "/v1/var/"),
    ):
        check(f"{what} is refused", message in run(TRUEHZ, *command, env=env, code=1).stderr, True)
    check("evaluations after that survey", nomad.api("/v1/evaluations"), [])


def check_from_a_running_fleet(config: Path, node: Environment, operator: Environment) -> int:
    def surveyed() -> bool:
        """A busy machine may give an unsure reading, which makes no sheet."""
        return run(TRUEHZ, "fleet", "survey", "--yes", "--path", TRUEHZ, "--save-sheet", SHEET, env=operator, code=None).returncode == 0

    wait_for("a sure survey", surveyed)
    kind = truehz_json()["machine"]["kind"]
    entry = next(row for row in truehz_json("sheet", "show", SHEET, env=operator)["kinds"] if row["kind"] == kind)
    check("the survey measured work too", entry["work_mhz"] > 0, True)
    flags = truehz_json("fleet", "--sheet", SHEET, "--check", env=operator, code=3)["nodes"][0]["flags"]
    check("a node that is not yet on its total is flagged", bool({"off-sheet", "not-on-sheet"} & set(flags)), True)
    outcome = apply(config, "--sheet", SHEET, *LIVE, env=node)
    check("it adopts the CPU total", (outcome["report"]["sheet"]["adopted"], outcome["report"]["sheet"]["mhz_per_cpu"]), (True, entry["mhz_per_cpu"]["all"]))
    return int(outcome["total_compute_mhz"])


def check_with_files_only(config: Path) -> int:
    reports, sheet = config.parent / "reports", config.parent / "sheet.toml"
    reports.mkdir()
    run(TRUEHZ, "capture", reports / "first.tar.gz")
    for index in range(3):
        run(TRUEHZ, "--format", "json", "--output", reports / f"{index}.json")
    run(TRUEHZ, "sheet", "build", reports, "-o", sheet)
    totals = {apply(config, "--sheet", sheet, "--force", "--allow-over-allocation", "--duration", "300ms", *LIVE, env={})["total_compute_mhz"] for _ in range(5)}
    check("figures among five fresh runs", len(totals), 1)
    return int(totals.pop())


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder, nomad = Path(scratch), Nomad()
        config, token = folder / "nomad.d", folder / "token"
        config.mkdir()
        (config / "own.hcl").write_text(f'data_dir = "{folder}/data"\nacl {{ enabled = true }}\nclient {{ cpu_total_compute = 1111 }}\n')

        def agent() -> AbstractContextManager[None]:
            return nomad.agent(folder, base_config(folder), config)

        def check_in_force(total: int) -> None:
            wait_for(f"Nomad to report {total}", lambda: nomad.ready_nodes(1)[0]["NodeResources"]["Cpu"]["CpuShares"] == total)
            check("status, with the node's token", truehz_json("status", "--config-dir", config, *LIVE, env=node)["state"], "in-force")

        with agent():
            wait_for_key(folder)
            nomad.env["NOMAD_TOKEN"] = wait_for("the first token", lambda: nomad.get("acl", "bootstrap"))["SecretID"]
            nomad.ready_nodes(1)
            for name in ("node", "publisher"):
                nomad("acl", "policy", "apply", name, PACKAGING / f"{name}-policy.hcl")
            token.write_text(nomad("acl", "token", "create", "-policy=node", "-policy=publisher", "-t", "{{ .SecretID }}").stdout)
            node = {"NOMAD_ADDR": nomad.env["NOMAD_ADDR"], "TRUEHZ_TOKEN_FILE": str(token)}
            operator = nomad.env | {"NOMAD_TOKEN": nomad.token_for("operator", OPERATOR)}
            check_with_nobody_there(folder, node, nomad)
            check_vote(folder, node, operator)
            check_format_1(operator, nomad)
            check_editing(node, operator, nomad)
            total = check_from_a_running_fleet(config, node, operator)
        with agent():
            check_in_force(total)
            flags = truehz_json("fleet", "--sheet", SHEET, env=operator)["nodes"][0]["flags"]
            check("a node on its total is flagged for the sheet", bool({"off-sheet", "not-on-sheet"} & set(flags)), False)
        total = check_with_files_only(config)
        with agent():
            check_in_force(total)


if __name__ == "__main__":
    main()
