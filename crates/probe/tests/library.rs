//! The crate as a harness uses it. The clock here is unknown, so these assert only what holds on any machine.

use std::error::Error;

use truehz_probe::{ProbeError, clock, measure, sys, watch};

#[test]
fn a_clock_is_read_unless_the_machine_is_emulated() {
    if sys::is_emulated() {
        assert!(matches!(clock(), Err(ProbeError::Emulated)) && matches!(measure(), Err(ProbeError::Emulated)));
        assert_eq!(watch(|| ()).unwrap().1.cycles(), None);
    } else {
        assert!((0..10_000).any(|_| clock().is_ok()));
        assert_eq!(measure().unwrap().cpus.len(), sys::affinity().unwrap().len());
    }
}

#[test]
#[cfg(feature = "serde")]
fn what_was_watched_reads_back_as_it_was_saved() {
    let (answer, watched) = watch(|| 42).unwrap();
    assert_eq!((answer, watched.cpu_time().is_some()), (42, cfg!(target_os = "linux")));
    assert_eq!(
        serde_json::from_str::<truehz_probe::Watched>(&serde_json::to_string(&watched).unwrap()).unwrap(),
        watched
    );
    let stored: truehz_probe::Watched =
        serde_json::from_str(include_str!("../../../tests/fixtures/stored/watched-1.json")).unwrap();
    assert_eq!(stored.speed_change_since(&stored), Some(0.0));
}

#[test]
fn an_error_keeps_its_source() {
    let error = ProbeError::Spawn(3, std::io::ErrorKind::OutOfMemory.into());
    assert!(error.source().unwrap().is::<std::io::Error>());
}
