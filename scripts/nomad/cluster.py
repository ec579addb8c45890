"""`fleet`, `fleet survey` and `quota` against one server and three clients: plain, then with ACLs and mutual TLS."""

import json
import signal
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from rig import TRUEHZ, Nomad, base_config, check, job_file, run, serve, truehz_json, wait_for, wait_for_key

TOTALS = [3000, 3200, 9000]


def security(folder: Path, role: str) -> str:
    return f"""acl {{ enabled = true }}
tls {{
  http = true
  rpc = true
  verify_server_hostname = true
  verify_https_client = true
  ca_file = "{folder}/nomad-agent-ca.pem"
  cert_file = "{folder}/global-{role}-nomad.pem"
  key_file = "{folder}/global-{role}-nomad-key.pem"
}}
"""


def reach(folder: Path, is_secure: bool) -> Nomad:
    """Makes the certificates that `security` names."""
    nomad = Nomad()
    if is_secure:
        nomad("tls", "ca", "create", cwd=folder)
        for role in ("server", "client", "cli"):
            nomad("tls", "cert", "create", f"-{role}", cwd=folder)
        nomad.env |= {
            "NOMAD_ADDR": "https://127.0.0.1:14646",
            "NOMAD_CACERT": f"{folder}/nomad-agent-ca.pem",
            "NOMAD_CLIENT_CERT": f"{folder}/global-cli-nomad.pem",
            "NOMAD_CLIENT_KEY": f"{folder}/global-cli-nomad-key.pem",
        }
    return nomad


def start(stack: ExitStack, folder: Path, is_secure: bool) -> Nomad:
    nomad = reach(folder, is_secure)
    for index, total in enumerate([None, *TOTALS]):
        home, role = folder / f"agent-{index}", "client" if total else "server"
        base = base_config(home, index, without="server" if total else "client")
        own = f'name = "node-{index}"\n' + (security(folder, role) if is_secure else "")
        if total:
            own += f'client {{\n  servers = ["127.0.0.1:14647"]\n  cpu_total_compute = {total}\n}}\n'
        (home / "own.hcl").write_text(own)
        stack.enter_context(nomad.agent(home, base, home / "own.hcl"))
        if not total:
            wait_for_key(home)
        if is_secure and not total:
            nomad.env["NOMAD_TOKEN"] = wait_for("the first token", lambda: nomad.get("acl", "bootstrap"))["SecretID"]
    nomad.ready_nodes(len(TOTALS))
    return nomad


def survey_jobs(nomad: Nomad) -> list[str]:
    return [job["ID"] for job in json.loads(nomad("operator", "api", "-X", "GET", "/v1/jobs?prefix=truehz", stdin=subprocess.DEVNULL).stdout)]


def check_fleet(nomad: Nomad) -> None:
    nodes = truehz_json("fleet", env=nomad.env)["nodes"]
    check("the totals", [node["total_compute_mhz"] for node in nodes], TOTALS)
    check("the outlier", [node["name"] for node in nodes if "outlier" in node["flags"]], ["node-3"])
    check("the detected total is told from the override", all(node["detected_mhz"] not in (None, *TOTALS) for node in nodes), True)

    def survey(*arguments: str, code: int = 0) -> list[Any]:
        found = truehz_json("fleet", "survey", "--duration", "500ms", *arguments, env=nomad.env, input="y\n", code=code)
        check("jobs left by the survey", survey_jobs(nomad), [])
        return [node["survey"] for node in found["nodes"]]

    url = f"http://127.0.0.1:{serve(200, Path(TRUEHZ).read_bytes())[0]}/truehz"
    for source in (["--path", TRUEHZ], ["--artifact", url]):
        check(f"a survey by {source[0]}", [found["error"] or found["mhz_per_cpu"] > 0 for found in survey(*source)], [True] * 3)
    check("a missing program is the reason", ["/absent" in found["error"] for found in survey("--path", "/absent", code=1)], [True] * 3)
    reasons = [found["error"] for found in survey("--path", TRUEHZ, "--task-mhz", "5000")]
    check("nodes too small for the task", [reason and "MHz" in reason for reason in reasons], [True, True, None])

    for options, measured in ((["--batch", "2"], 3), (["--sample", "1"], 1), (["--node", "node-2"], 1)):
        check(f"nodes measured with {options}", sum(bool(found and found["mhz_per_cpu"]) for found in survey("--path", TRUEHZ, *options)), measured)

    command = [TRUEHZ, "fleet", "survey", "--yes", "--path", TRUEHZ, "--duration", "20s"]
    with subprocess.Popen(command, env=nomad.env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        wait_for("the survey's job", lambda: survey_jobs(nomad))
        process.send_signal(signal.SIGINT)
        sent = time.monotonic()
    print(f"it ended {time.monotonic() - sent:.2f} s after Ctrl-C")
    check("after Ctrl-C", (process.returncode, survey_jobs(nomad)), (130, []))


def check_quota(nomad: Nomad, folder: Path) -> None:
    def job(name: str, count: int) -> Path:
        return job_file(folder, name, "cpu = 400", "exec sleep 300", count=count)

    nomad("namespace", "apply", "team")
    nomad("job", "run", "-namespace=team", job("web", 2))
    rows = truehz_json("quota", "usage", env=nomad.env)["namespaces"]
    check("usage", [(row["cpu_mhz"], row["memory_mb"]) for row in rows if row["namespace"] == "team"], [(800, 100)])

    spec = folder / "quota.hcl"
    run(TRUEHZ, "quota", "spec", "team", "--share", "10%", "--output", spec, env=nomad.env)
    check("a tenth of the fleet", f"cpu = {sum(TOTALS) // 10}\n" in spec.read_text(), True)
    checking = (TRUEHZ, "quota", "check", spec, "--namespace", "team")
    for name, count, code in (("web", 3, 0), ("web", 4, 3), ("other", 1, 0), ("other", 2, 3)):
        output = nomad("job", "run", "-output", job(name, count)).stdout
        check(f"quota check of {count} x {name}", run(*checking, "--job", "-", env=nomad.env, input=output, code=None).returncode, code)
    run(TRUEHZ, "quota", "spec", "team", "--cpu", "799", "--output", spec)
    check("quota check when over", run(*checking, env=nomad.env, code=None).returncode, 3)
    check("a misspelt namespace", "no namespace taem" in run(*checking[:-1], "taem", env=nomad.env, code=1).stderr, True)


def check_refusals(nomad: Nomad, folder: Path) -> None:
    for change, words in (
        ({"NOMAD_TOKEN": ""}, "Set NOMAD_TOKEN"),
        ({"NOMAD_CACERT": ""}, "Set NOMAD_CACERT"),
        ({"NOMAD_CLIENT_CERT": "", "NOMAD_CLIENT_KEY": ""}, "NOMAD_CLIENT_CERT"),
        ({"NOMAD_CLIENT_KEY": f"{folder}/global-server-nomad-key.pem"}, "does not go with"),
        ({"NOMAD_TLS_SERVER_NAME": "other.example"}, "another name"),
        ({"NOMAD_ADDR": "http://127.0.0.1:14646"}, "HTTPS"),
    ):
        message = run(TRUEHZ, "fleet", env=nomad.env | change, code=1).stderr
        check(f"with {list(change)} changed", words if words in message else message, words)
    in_system_store = {"NOMAD_CACERT": "", "SSL_CERT_FILE": nomad.env["NOMAD_CACERT"]}
    by_folder, unchecked = {"NOMAD_CACERT": "", "NOMAD_CAPATH": str(folder)}, {"NOMAD_CACERT": "", "NOMAD_SKIP_VERIFY": "true"}
    for change in ({"NOMAD_TLS_SERVER_NAME": "server.global.nomad"}, by_folder, unchecked, in_system_store):
        check(f"nodes with {list(change)}", len(truehz_json("fleet", env=nomad.env | change)["nodes"]), 3)

    # The rights that the docs name are enough.
    policy = 'node { policy = "read" }\nnamespace "default" { capabilities = ["submit-job", "read-job", "read-logs"] }'
    token = nomad.token_for("survey", policy)
    found = truehz_json("fleet", "survey", "--yes", "--path", TRUEHZ, "--duration", "500ms", env=nomad.env | {"NOMAD_TOKEN": token})
    check("a survey with the least rights", ([node["survey"]["error"] for node in found["nodes"]], survey_jobs(nomad)), ([None] * 3, []))


def check_specifications() -> None:
    """The community binary parses a specification in full before it sends it."""
    port, received = serve(200)
    nomad = Nomad({"NOMAD_ADDR": f"http://127.0.0.1:{port}"})
    description, model = 'a "b" ${c\n\\ é', "nvidia/gpu/Tesla T4"
    for form, flags in (("hcl", []), ("json", ["-json"])):
        for cpu in (20000, -1):
            limits = ["--region", "eu", "--cpu", cpu, "--memory", 512, "--device", f"{model}=2", "--device", "fpga=0"]
            nomad("quota", "apply", *flags, "-", input=run(TRUEHZ, "quota", "spec", "ml", "--description", description, *limits, "--format", form).stdout)
            sent = json.loads(received[-1])
            limit = sent["Limits"][0]["RegionLimit"]
            devices = {device["Name"]: device["Count"] for device in limit["Devices"]}
            found = [sent["Name"], sent["Description"], sent["Limits"][0]["Region"], limit["CPU"], limit["MemoryMB"], devices]
            check(f"nomad quota apply reads the {form}", found, ["ml", description, "eu", cpu, 512, {model: 2, "fpga": 0}])


def main() -> None:
    check_specifications()
    for is_secure in (False, True):
        print("With ACLs and mutual TLS:" if is_secure else "Plain:", flush=True)
        with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
            nomad = start(stack, Path(scratch), is_secure)
            check_fleet(nomad)
            check_quota(nomad, Path(scratch))
            if is_secure:
                check_refusals(nomad, Path(scratch))
            nomad.purge_jobs()


if __name__ == "__main__":
    main()
