"""Starts real Nomad agents on loopback, for the other files here. scripts/check-nomad runs those."""

import json
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, TypeVar
from urllib.request import Request, urlopen

TRUEHZ, TOOLS, TEMPLATE, VERSION = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]).read_text(), sys.argv[4]
SYSTEM_PATH = "/usr/bin:/bin"
T = TypeVar("T")
Environment = dict[str, str]

if [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en", "wl"))]:
    sys.exit("run this through scripts/check-nomad, which gives it a network of its own")
subprocess.run(["ip", "link", "set", "lo", "up"], check=True)


def check(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        sys.exit(f"FAILED: {what}: {found!r}, not {wanted!r}")
    print(f"ok: {what}: {found!r}"[:160], flush=True)


def run(*command: object, env: Environment | None = None, code: int | None = 0, **options: Any) -> subprocess.CompletedProcess[str]:
    """With no variable of the caller's. Any exit code but `code` fails the check."""
    words = [str(word) for word in command]
    done = subprocess.run(words, env={"PATH": SYSTEM_PATH, "TRUEHZ_SETTINGS": "none"} | (env or {}), capture_output=True, text=True, timeout=300, check=False, **options)
    if code is not None and done.returncode != code:
        sys.exit(f"FAILED: {words} exited {done.returncode}, not {code}\n{done.stdout}{done.stderr}")
    return done


def truehz_json(*arguments: object, **options: Any) -> Any:
    done = run(TRUEHZ, *arguments, "--format", "json", **options)
    if not done.stdout:
        sys.exit(f"FAILED: {done.args} printed no JSON\n{done.stderr}")
    return json.loads(done.stdout)


def wait_for(what: str, attempt: Callable[[], T | None], seconds: int = 180) -> T:
    deadline = time.monotonic() + seconds
    while not (result := attempt()):
        if time.monotonic() > deadline:
            sys.exit(f"FAILED: waited in vain for {what}")
        time.sleep(0.1)
    return result


def wait_for_key(folder: Path) -> None:
    """Until a new server has its key, it stores no Variable, and a client that comes tries again only after half a minute."""
    wait_for("the server's key", lambda: "initialized keyring" in (folder / "agent.log").read_text())


def serve(status: int, body: bytes = b"") -> tuple[int, list[bytes]]:
    """A loopback server with one answer. Returns its port, and the list to which it adds each request's body."""
    received: list[bytes] = []

    class Handler(BaseHTTPRequestHandler):
        def answer(self) -> None:
            received.append(self.rfile.read(int(self.headers.get("Content-Length", 0))))
            self.send_response(status)
            self.send_header("X-Nomad-Index", "1")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else body)

        do_GET = do_PUT = do_HEAD = answer

        def log_message(self, *_: object) -> None:
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server.server_port, received


CONSUL_PORT = serve(404)[0]


class Nomad:
    def __init__(self, env: Environment | None = None) -> None:
        self.binary = TOOLS / f"nomad-{VERSION}/bin/nomad"
        self.env = {"NOMAD_ADDR": "http://127.0.0.1:14646", "CHECKPOINT_DISABLE": "1", "TRUEHZ_SETTINGS": "none"} | (env or {})

    def __call__(self, *arguments: object, **options: Any) -> subprocess.CompletedProcess[str]:
        return run(self.binary, *arguments, env=self.env, **options)

    def get(self, *command: str) -> Any:
        """What a command prints with -json; None if it fails."""
        done = self(*command[:2], "-json", *command[2:], code=None)
        return json.loads(done.stdout) if done.returncode == 0 and done.stdout.startswith(("[", "{")) else None

    def api(self, path: str, body: object = None, method: str = "GET") -> Any:
        """Only for an agent without TLS. With a body it is a PUT."""
        data = None if body is None else json.dumps(body).encode()
        headers = {"X-Nomad-Token": self.env.get("NOMAD_TOKEN", "")}
        with urlopen(Request(self.env["NOMAD_ADDR"] + path, data, headers, method="PUT" if data else method), timeout=60) as answer:
            return json.load(answer)

    def token_for(self, name: str, policy: str) -> str:
        self("acl", "policy", "apply", name, "-", input=policy)
        return str(json.loads(self("acl", "token", "create", f"-policy={name}", "-json").stdout)["SecretID"])

    def ready_nodes(self, count: int) -> list[Any]:
        def attempt() -> list[Any] | None:
            ready = [node for node in self.get("node", "status") or [] if node["Status"] == "ready"]
            return [self.get("node", "status", node["ID"]) for node in ready] if len(ready) == count else None

        return wait_for(f"{count} ready nodes", attempt)

    def purge_jobs(self) -> None:
        """Leaves no task running when the agents end."""
        def live() -> list[Any]:
            return [row for row in self.get("alloc", "status", "-namespace=*") or [] if row["ClientStatus"] in ("pending", "running")]

        for namespace, job in {(row["Namespace"], row["JobID"]) for row in live()}:
            self("job", "stop", "-detach", "-yes", f"-namespace={namespace}", job)
        wait_for("the tasks to end", lambda: not live())

    @contextmanager
    def agent(self, folder: Path, *configs: Path, path: str = SYSTEM_PATH) -> Iterator[None]:
        log = folder / "agent.log"
        with log.open("w") as output:
            command = [str(self.binary), "agent", *(f"-config={config}" for config in configs)]
            process = subprocess.Popen(command, env={"PATH": path}, stdout=output, stderr=output, stdin=subprocess.DEVNULL)
        try:
            yield
        except BaseException:
            print(log, *log.read_text().splitlines()[-25:], sep="\n", file=sys.stderr)
            raise
        finally:
            process.kill()
            process.wait()
            # A client mounts a small file system for each task's secrets.
            for line in reversed(Path("/proc/self/mounts").read_text().splitlines()):
                if (point := line.split()[1]).startswith(f"{folder}/"):
                    run("umount", "--lazy", point)


def base_config(folder: Path, index: int = 0, without: str = "") -> Path:
    """The given configuration with ports of its own. `without` turns off its server or its client, and nothing else."""
    text = TEMPLATE.replace("@DIR@", str(folder)).replace("@CONSUL_PORT@", str(CONSUL_PORT))
    if without:
        before, block = text.split(f"\n{without} {{\n")
        text = f"{before}\n{without} {{\n{block.replace('true', 'false', 1)}"
    port = 14646 + 10 * index
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "base.hcl").write_text(f"{text}\nports {{\n  http = {port}\n  rpc = {port + 1}\n  serf = {port + 2}\n}}\n")
    return folder / "base.hcl"


def job_file(folder: Path, name: str, resources: str, command: str, kind: str = "batch", count: int = 1) -> Path:
    path = folder / f"{name}.nomad"
    path.write_text(f"""job "{name}" {{
  type = "{kind}"
  group "g" {{
    count = {count}
    task "t" {{
      driver = "raw_exec"
      config {{
        command = "/bin/sh"
        args    = ["-c", "{command}"]
      }}
      resources {{
        {resources}
        memory = 50
      }}
    }}
  }}
}}
""")
    return path
