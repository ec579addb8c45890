//! Ways to keep a machine busy beside a measurement.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::JoinHandle;
use std::time::Duration;

use core_affinity::CoreId;

/// Threads that keep something going until this is dropped.
pub struct Background {
    stop: Arc<AtomicBool>,
    threads: Vec<JoinHandle<()>>,
    children: Vec<Child>,
}

impl Drop for Background {
    fn drop(&mut self) {
        self.stop.store(true, Relaxed);
        self.threads.drain(..).for_each(|thread| thread.join().unwrap());
        for child in &mut self.children {
            child.kill().and_then(|()| child.wait()).ok();
        }
    }
}

/// Three on each CPU. Where there is a `taskset` they are processes, and elsewhere threads of this one.
pub fn busy_loops(cpus: &[CoreId]) -> Background {
    loops(cpus, 3, &[])
}

/// One on each CPU, which gives way to any other task. A core that sleeps wakes at another clock, so without this a
/// reference would not see the clock that a throttled run has.
pub fn keep_awake(cpus: &[CoreId]) -> Background {
    loops(cpus, 1, &["chrt", "--idle", "0"])
}

/// This many on each CPU.
pub fn loops(cpus: &[CoreId], each: usize, wrapper: &[&str]) -> Background {
    let mut load = Background { stop: Arc::default(), threads: Vec::new(), children: Vec::new() };
    for cpu in cpus.iter().flat_map(|cpu| std::iter::repeat_n(*cpu, each)) {
        let stop = Arc::clone(&load.stop);
        match Command::new("taskset")
            .args(["-c", &cpu.id.to_string()])
            .args(wrapper)
            .args(["sh", "-c", "while :; do :; done"])
            .spawn()
        {
            Ok(child) => load.children.push(child),
            Err(_) => load.threads.push(std::thread::spawn(move || {
                core_affinity::set_for_current(cpu);
                while !stop.load(Relaxed) {}
            })),
        }
    }
    load
}

/// One more thread than CPUs. Each works for up to 2 s and then sleeps for up to 1 s, as other jobs on a shared runner do.
pub fn bursts(cpus: &[CoreId]) -> Background {
    let stop = Arc::new(AtomicBool::new(false));
    let start = |seed: usize| {
        let stop = Arc::clone(&stop);
        std::thread::spawn(move || {
            let mut rng = fastrand::Rng::with_seed(seed as u64);
            while !stop.load(Relaxed) {
                let end = std::time::Instant::now() + Duration::from_millis(rng.u64(..2000));
                while std::time::Instant::now() < end {}
                std::thread::sleep(Duration::from_millis(rng.u64(..1000)));
            }
        })
    };
    Background { threads: (0..=cpus.len()).map(start).collect(), stop, children: Vec::new() }
}

/// A source that takes rustc about a second to optimise.
fn source() -> String {
    let function = |index| {
        format!("pub fn f{index}(mut v: Vec<(u64, [u8; {index}])>) -> String {{ v.sort(); format!(\"{{v:?}}\") }}\n")
    };
    (1..=6).map(function).collect()
}

/// Two runs of rustc for each CPU, over and over.
pub fn compiles(cpus: &[CoreId]) -> Background {
    let stop = Arc::new(AtomicBool::new(false));
    let compile = |_| {
        let stop = Arc::clone(&stop);
        std::thread::spawn(move || {
            let folder = tempfile::tempdir().unwrap();
            fs::write(folder.path().join("load.rs"), source()).unwrap();
            while !stop.load(Relaxed) {
                let mut rustc = Command::new("rustc");
                rustc.args(["-O", "--crate-type=lib", "load.rs"]).current_dir(folder.path()).stderr(Stdio::null());
                assert!(rustc.status().unwrap().success());
            }
        })
    };
    Background { threads: (0..2 * cpus.len()).map(compile).collect(), stop, children: Vec::new() }
}

/// A cgroup that is allowed a quarter of the CPUs' time. It needs root.
pub struct Quota(PathBuf);

impl Quota {
    pub fn new(cpus: usize) -> Option<Self> {
        let is_version_1 = Path::new("/sys/fs/cgroup/cpu/cpu.cfs_quota_us").exists();
        let (parent, file) =
            if is_version_1 { ("/sys/fs/cgroup/cpu", "cpu.cfs_quota_us") } else { ("/sys/fs/cgroup", "cpu.max") };
        let quota = Self(Path::new(parent).join(format!("truehz-bench-{}", std::process::id())));
        fs::create_dir(&quota.0)
            .and_then(|()| fs::write(quota.0.join(file), (25_000 * cpus).to_string()))
            .ok()
            .map(|()| quota)
    }

    /// What goes before a command to run it there.
    pub fn wrapper(&self) -> [&str; 4] {
        ["sh", "-c", "echo $$ >\"$0/cgroup.procs\" && exec \"$@\"", self.0.to_str().unwrap()]
    }
}

impl Drop for Quota {
    fn drop(&mut self) {
        fs::remove_dir(&self.0).ok();
    }
}
