//! The folders of a Nomad node, for `apply` to work in.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

use super::machine::Machine;
use super::{Ran, TRUEHZ, feed, program};

pub struct Node(tempfile::TempDir);

impl Node {
    pub fn new() -> Self {
        let node = Self(tempfile::tempdir().unwrap());
        fs::create_dir(node.path("nomad.d")).unwrap();
        node
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn drop_in(&self) -> PathBuf {
        self.path("nomad.d/zz-truehz.json")
    }

    /// Under a shell that runs `prelude` first.
    pub fn command(&self, prelude: &str, machine: &Machine, arguments: &str) -> Command {
        let script = format!(
            "{prelude}\nexec \"$0\" apply --config-dir nomad.d --unit-dir nomad.service.d --root \"$1\" {arguments}"
        );
        let mut command = program("sh", &["-c", &script, TRUEHZ, machine.root()]);
        command.current_dir(self.0.path());
        command
    }

    pub fn apply(&self, machine: &Machine, arguments: &str) -> Ran {
        feed(&mut self.command("umask 077", machine, arguments), b"")
    }

    /// The total, and why it is that.
    pub fn step(&self, machine: &Machine, arguments: &str) -> String {
        let found = self.apply(machine, &format!("{arguments} --format json")).json();
        format!("{} {}", self.total().unwrap_or(0), found["reason"].as_str().unwrap())
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// What the dmidecode shim tells Nomad.
    pub fn shim(&self) -> Ran {
        feed(&mut program("sh", &[self.path("nomad.service.d/truehz-bin/dmidecode").to_str().unwrap(), "-t", "4"]), b"")
    }

    pub fn stored(&self) -> Option<Value> {
        fs::read(self.drop_in()).ok().map(|bytes| serde_json::from_slice::<Value>(&bytes).unwrap()["client"].clone())
    }

    pub fn total(&self) -> Option<u64> {
        self.stored()?["cpu_total_compute"].as_u64()
    }

    pub fn files(&self) -> String {
        let listing =
            feed(program("find", &[".", "-mindepth", "1", "-printf", "%P\n"]).current_dir(self.0.path()), b"").stdout;
        let mut names: Vec<&str> = listing.lines().collect();
        names.sort_unstable();
        names.join(" ")
    }
}
