//! Whether a command waits, or runs in parallel. Unlike its CPU time, that does not change when other processes take the CPUs.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use super::family::Family;
use crate::{LIGHT_THREAD_NAME, sys};

const SHORTEST_PAUSE: Duration = Duration::from_millis(2);
/// The pause is this many times what a look cost.
const PAUSE_PER_COST: u32 = 10;

/// How many threads of a command were runnable.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Activity {
    /// The part of the time in which none was, since it slept or waited for input or output.
    pub asleep: f64,
    /// Their mean number in the rest of the time.
    pub threads: f64,
}

fn follow(mut family: Family, stop: &mpsc::Receiver<()>) -> Option<Activity> {
    let (mut looks, mut awake, mut threads) = (0.0, 0.0, 0.0);
    let mut pause = SHORTEST_PAUSE;
    while stop.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
        let cost_before = sys::thread_time();
        if let Some(runnable) = family.runnable_descendants() {
            // A look stands for the pause before it, which is longer where there is more to read.
            let weight = pause.as_secs_f64();
            looks += weight;
            awake += if runnable > 0 { weight } else { 0.0 };
            threads += weight * runnable as f64;
        }
        pause = SHORTEST_PAUSE.max(sys::thread_time().saturating_sub(cost_before) * PAUSE_PER_COST);
    }
    let threads = if awake > 0.0 { threads / awake } else { 0.0 };
    (looks > 0.0 && !family.has_failed()).then_some(Activity { asleep: 1.0 - awake / looks, threads })
}

/// Follows the descendants of this process while `work` runs. There is no result where the system does not tell.
pub fn activity_during<T>(work: impl FnOnce() -> T) -> (T, Option<Activity>) {
    let Some(family) = Family::new() else { return (work(), None) };
    thread::scope(|scope| {
        let (sender, receiver) = mpsc::channel();
        let follower = thread::Builder::new()
            .name(LIGHT_THREAD_NAME.into())
            .spawn_scoped(scope, move || follow(family, &receiver));
        let result = work();
        drop(sender);
        (result, follower.ok().and_then(|follower| follower.join().ok()?))
    })
}

/// The ids of this process's descendants, where the system tells them.
pub fn descendants() -> Vec<i32> {
    Family::new().map(|family| family.descendants()).unwrap_or_default()
}
