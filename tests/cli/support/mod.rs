pub mod machine;
pub mod mock;
pub mod node;

use std::io::Write;
use std::process::{Child, Command, Output, Stdio};
use std::sync::{Arc, Once};

use serde_json::Value;

pub const TRUEHZ: &str = env!("CARGO_BIN_EXE_truehz");

pub fn fixture(name: &str) -> String {
    format!("{}/tests/fixtures/{name}", env!("CARGO_MANIFEST_DIR"))
}

/// A script's background job ignores SIGINT, and its children inherit that. They do not inherit a handler, so this
/// installs one that does what the default does.
fn stop_ignoring_sigint() {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| {
        signal_hook::flag::register_conditional_default(libc::SIGINT, Arc::new(true.into())).unwrap();
    });
}

/// With none of the caller's `TRUEHZ_*` and `NOMAD_*` variables, and none of this machine's settings.
pub fn program(path: &str, arguments: &[&str]) -> Command {
    stop_ignoring_sigint();
    let mut command = Command::new(path);
    command
        .env_clear()
        .env("PATH", "/usr/bin:/bin")
        .env("TRUEHZ_SETTINGS", "none")
        // No run may reach an agent of this machine.
        .env("NOMAD_ADDR", "unix:///nonexistent/nomad.sock")
        .args(arguments)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    command
}

pub fn command(arguments: &[&str]) -> Command {
    program(TRUEHZ, arguments)
}

#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

pub fn finish(child: Child) -> Ran {
    let Output { status, stdout, stderr } = child.wait_with_output().unwrap();
    Ran { code: status.code(), stdout: String::from_utf8(stdout).unwrap(), stderr: String::from_utf8(stderr).unwrap() }
}

pub fn feed(command: &mut Command, input: &[u8]) -> Ran {
    let mut child = command.spawn().unwrap();
    // The command may have ended without reading.
    child.stdin.take().unwrap().write_all(input).ok();
    finish(child)
}

pub fn truehz(arguments: &[&str]) -> Ran {
    feed(&mut command(arguments), b"")
}

/// The JSON report on a machine, whatever the exit code.
pub fn report(root: &str, arguments: &[&str]) -> Value {
    truehz(&[arguments, &["--root", root, "--format", "json"]].concat()).json()
}

impl Ran {
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("no JSON: {self:?}"))
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{self:?}");
        self
    }

    #[track_caller]
    pub fn fails(self, code: i32, message: &str) -> Self {
        assert!(self.stderr.contains(message) && !self.stderr.contains("panicked"), "{self:?}");
        self.exits(code)
    }

    /// Wherever the lines were wrapped.
    #[track_caller]
    pub fn shows(self, words: &str) -> Self {
        assert!(
            self.stdout.split_whitespace().collect::<Vec<_>>().join(" ").contains(words),
            "{words:?} is not in:\n{}",
            self.stdout
        );
        self
    }
}

/// One key of each entry of a list.
pub fn column(list: &Value, key: &str) -> Value {
    list.as_array().unwrap().iter().map(|entry| entry[key].clone()).collect()
}

pub fn warns(report: &Value, code: &str) -> bool {
    report["warnings"].as_array().unwrap().iter().any(|warning| warning["code"] == code)
}

pub fn claim<'a>(report: &'a Value, source: &str) -> &'a Value {
    report["claims"].as_array().unwrap().iter().find(|claim| claim["source"] == source).unwrap()
}

/// Waits for something that a child process is about to do.
#[track_caller]
pub fn wait_until(mut holds: impl FnMut() -> bool) {
    let held = (0..6000).any(|_| holds() || (std::thread::sleep(std::time::Duration::from_millis(10)), false).1);
    assert!(held, "it never happened");
}

pub fn signal(child: &Child, name: &str) {
    assert!(program("sh", &["-c", &format!("kill -{name} {}", child.id())]).status().unwrap().success());
}
