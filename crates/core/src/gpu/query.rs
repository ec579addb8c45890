//! Runs the NVML calls in a child process, because a thread stuck in a hung driver would stop truehz from exiting.

use std::io;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::sync::mpsc::RecvTimeoutError;
use std::time::{Duration, Instant};

use super::answer::Answer;
use crate::sys::files;

/// The hidden subcommand that the child process runs.
pub const CHILD_COMMAND: &str = "nvml-query";

pub struct Query {
    pub library: Option<PathBuf>,
    pub timeout: Duration,
}

impl Query {
    /// Runs the query. The last answer says whether it finished or failed.
    pub(super) fn run(&self) -> Vec<Answer> {
        if cfg!(all(target_os = "linux", target_feature = "crt-static")) {
            return vec![Answer::Failed(
                "this is a static build, which cannot load NVIDIA's library. Use the .deb or the RPM, or `cargo \
                 install`"
                    .into(),
            )];
        }
        self.ask_child()
            .unwrap_or_else(|error| vec![Answer::Failed(format!("cannot start the query: {}", files::cause(&error)))])
    }

    fn ask_child(&self) -> io::Result<Vec<Answer>> {
        let mut command = Command::new(std::env::current_exe()?);
        command
            .args([CHILD_COMMAND, "--"])
            .args(&self.library)
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut child = command.spawn()?;
        let output = BufReader::new(child.stdout.take().expect("it was piped"));
        let (sender, lines) = mpsc::channel();
        let mut answers =
            output.lines().map_while(Result::ok).filter_map(|line| serde_json::from_str::<Answer>(&line).ok());
        let reader = std::thread::Builder::new().spawn(move || answers.try_for_each(|answer| sender.send(answer)));

        let deadline = Instant::now() + self.timeout;
        let mut answers = Vec::new();
        while matches!(answers.last(), None | Some(Answer::Card { .. } | Answer::Lost { .. } | Answer::Denied { .. })) {
            answers.push(lines.recv_timeout(deadline.saturating_duration_since(Instant::now())).unwrap_or_else(
                |error| match error {
                    RecvTimeoutError::Timeout => Answer::TimedOut(self.timeout),
                    RecvTimeoutError::Disconnected => {
                        Answer::Failed("NVIDIA's library crashed. Check `nvidia-smi`".into())
                    }
                },
            ));
        }
        // Do not wait for the child: a process stuck in a hung driver does not die.
        child.kill().ok();
        reader.map(|_| answers)
    }
}
