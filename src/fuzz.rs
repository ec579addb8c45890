//! Feeds arbitrary bytes to every parser written here, and on through rating and reporting.
//! The seeded test below and `scripts/fuzz` both use it.

use crate::capture;
use crate::host::smbios::Smbios;
use crate::host::{Host, Root, brand};
use crate::machine::Evidence;
use crate::model::cpuset::CpuSet;
use crate::model::measurement::Measurement;
use crate::model::text;
use crate::model::units::Mhz;
use crate::nomad::{Version, hcl};
use crate::provision::Found;
use crate::quota::{Job, Spec};
use crate::rating::Policy;
use crate::render;
use crate::report::Report;

/// A small machine, of which one file at a time is replaced.
const MACHINE: [(&str, &str); 14] = [
    (
        "proc/cpuinfo",
        "processor : 0\nvendor_id : x\nmodel name : A @ 2.00GHz\ncpu MHz : 2000\nflags : hypervisor\nprocessor : 1\n",
    ),
    ("proc/self/status", "Cpus_allowed_list:\t0-1\n"),
    ("proc/self/cgroup", "0::/a\n"),
    ("proc/self/mountinfo", "1 0 0:1 / /sys/fs/cgroup rw - cgroup2 none rw\n"),
    ("proc/sysinfo", "VM00 Control Program: KVM/Linux\n"),
    ("sys/fs/cgroup/a/cpu.max", "150000 100000"),
    ("sys/fs/cgroup/a/cpuset.cpus.effective", "0-1"),
    ("sys/devices/system/cpu/online", "0-1"),
    ("sys/devices/system/cpu/cpu0/topology/thread_siblings", "00000003"),
    ("sys/devices/system/cpu/cpu0/cpufreq/cpuinfo_max_freq", "3000000"),
    ("sys/devices/system/node/online", "0"),
    ("sys/devices/system/node/node0/cpulist", "0-1"),
    ("sys/class/dmi/id/product_name", "t3.micro"),
    ("sys/firmware/dmi/tables/DMI", ""),
];

fn report_on(root: &Root, smbios: Option<Smbios>, is_measured: bool) {
    let Ok(host) = Host::read(root, smbios.map(Ok)) else { return };
    let cpus = host.topology.affinity.clone();
    let measurement = Mhz::new(2500.0)
        .filter(|_| is_measured)
        .map(|clock| Measurement::assumed(clock, cpus.iter()))
        .ok_or(String::new());
    let evidence = Evidence { host: &host, cpus: &cpus, measurement: &measurement };
    let report = Report::new(evidence, &Policy::default(), Version::CURRENT, None);
    assert!(report.total_compute_mhz.is_none_or(|total| total.whole() > 0));

    // Only truehz's own colours, which hold no text, may be escape sequences.
    let colours = ["\x1b[0m", "\x1b[1m", "\x1b[2m", "\x1b[31m", "\x1b[32m", "\x1b[33m"];
    for page in [render::table::render(&report, "x"), render::compare::render(&report)] {
        let plain = colours.iter().fold(page, |page, colour| page.replace(colour, ""));
        assert!(!plain.replace('\n', "").contains(text::is_unsafe), "{plain:?}");
        assert!(plain.lines().all(|line| textwrap::core::display_width(line) <= render::layout::WIDTH), "{plain}");
    }
    for page in [render::json(&report), render::prometheus::render(&report)] {
        assert!(!page.replace('\n', "").contains(text::is_unsafe), "{page:?}");
    }
}

/// The first byte chooses the file that the rest stands in for. It panics if an invariant fails.
pub fn feed(input: &[u8]) {
    let Some((choice, bytes)) = input.split_first() else { return };
    let content = text::decode(bytes);
    let mut files = MACHINE.map(|(path, content)| (path, content.as_bytes()));
    let chosen = files.get_mut(usize::from(choice % 16));
    let smbios = chosen.is_none().then(|| Smbios::parse(bytes).ok()).flatten();
    chosen.into_iter().for_each(|file| file.1 = bytes);
    report_on(&Root::of(&files), smbios, choice & 16 == 0);

    if let Ok(cpus) = content.parse::<CpuSet>() {
        assert_eq!(cpus.to_string().parse(), Ok(cpus));
    }
    if let Ok(spec) = Spec::parse(&content) {
        assert!(Spec::parse(&spec.to_hcl()).is_ok(), "{spec:?}");
    }
    assert_eq!(
        hcl::Value::parse(&format!("a = {}", hcl::quote(&content))).unwrap().all("a").next().unwrap().text(),
        Some(&*content)
    );
    brand::clock(&content);
    content.parse::<Version>().ok();
    Found::parse(bytes).ok();
    crate::bench::baseline::parse(bytes).ok();
    Job::parse(bytes).map(|job| job.demand("", &[])).ok();
    capture::from_archive(bytes).map(|replay| report_on(&replay.root, None, false)).ok();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mutated_inputs_break_no_invariant() {
        let dmidecode = include_bytes!("../tests/fixtures/dmidecode.txt");
        let table = Smbios::parse(dmidecode).unwrap().to_table();
        let others: [&[u8]; 5] = [
            dmidecode,
            &table,
            include_bytes!("../tests/fixtures/stored/drop-in-1.json"),
            include_bytes!("../tests/fixtures/stored/capture-1.tar.gz"),
            b"name = \"a\"\nlimit {\n region = \"b\"\n region_limit { cpu = 1, device \"gpu\" { count = 2 } }\n}",
        ];
        let pieces: [&[u8]; 12] = [
            b"\x1b[2J",
            b"\0",
            b"\n",
            b":",
            b"-",
            b"\"",
            b"\xff",
            b"4294967295",
            b"18446744073709551615",
            b"1e308",
            b"\xe2\x80\xae",
            b"${",
        ];
        let mut rng = fastrand::Rng::with_seed(11);
        for _ in 0..1500 {
            let choice = rng.u8(..32);
            let own = MACHINE
                .get(usize::from(choice % 16))
                .map(|(_, content)| content.as_bytes())
                .filter(|content| !content.is_empty());
            let mut bytes = own.unwrap_or_else(|| others[rng.usize(..others.len())]).to_vec();
            for _ in 0..rng.u8(1..4) {
                let from = rng.usize(..=bytes.len());
                let to = bytes.len().min(from + [0, 1, 4, 400][rng.usize(..4)]);
                bytes.splice(from..to, pieces[rng.usize(..pieces.len())].iter().copied());
            }
            feed(&[&[choice], &bytes[..]].concat());
        }
    }
}
