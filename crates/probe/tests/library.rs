//! The crate as a harness uses it. The clock here is unknown, so these assert only what holds on any machine.

use std::error::Error;

use std::time::Duration;

use truehz_probe::{Doubt, ProbeError, clock, measure, measure_for, sys, watch};

#[test]
fn a_clock_is_read_unless_the_machine_is_emulated() {
    if sys::is_emulated() {
        assert!(matches!(clock(), Err(ProbeError::Emulated)) && matches!(measure(), Err(ProbeError::Emulated)));
        assert_eq!(watch(|| ()).unwrap().1.cycles(), None);
    } else {
        // Other processes may disturb a reading, but not most of them.
        assert!((0..200).filter(|_| clock().is_ok()).count() > 20);
        assert_eq!(measure().unwrap().cpus.len(), sys::affinity().unwrap().len());
    }
}

#[test]
#[cfg(feature = "serde")]
fn what_was_watched_reads_back_as_it_was_saved() {
    const STORED: &str = include_str!("../../../tests/fixtures/stored/watched-1.json");
    let (answer, watched) = watch(|| 42).unwrap();
    assert_eq!((answer, watched.cpu_time().is_some()), (42, cfg!(target_os = "linux")));
    assert_eq!(
        serde_json::from_str::<truehz_probe::Watched>(&serde_json::to_string(&watched).unwrap()).unwrap(),
        watched
    );
    let stored: truehz_probe::Watched = serde_json::from_str(STORED).unwrap();
    assert_eq!(stored.cycles(), Some(25_949_669_770.0));
    let twice_as_fast: truehz_probe::Watched = serde_json::from_str(&STORED.replace("3077.2", "6154.4")).unwrap();
    assert_eq!(twice_as_fast.speed_change_since(&stored), Some(1.0));
}

#[test]
fn an_error_keeps_its_source() {
    let error = ProbeError::Spawn(3, std::io::ErrorKind::OutOfMemory.into());
    assert!(error.source().unwrap().is::<std::io::Error>());
}

#[test]
fn measure_for_doubts_a_run_that_is_too_short() {
    match measure_for(Duration::ZERO) {
        Ok(all) => assert!(all.cpus.iter().all(|cpu| cpu.sustained.is_none() || cpu.doubts.contains(&Doubt::TooShort))),
        Err(error) => assert!(sys::is_emulated(), "{error}"),
    }
}
