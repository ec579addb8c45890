use super::*;
use crate::host::Host;

const CPUINFO: &str = "processor\t: 0\nmodel name\t: Example @ 3.00GHz\ncpu MHz\t\t: 2999.000\nsiblings\t: 2\n\n\
                       processor\t: 1\nmodel name\t: Example @ 3.00GHz\ncpu MHz\t\t: 2999.000\nsiblings\t: 2\n\n";
const LSCPU: &str = "Architecture:  x86_64\nCPU(s):  4\n  On-line CPU(s) list:  0,1\n  Model name:  Example @ 3.00GHz\n    \
                     BIOS Model name:  pc-q35\n    CPU MHz:  2999,000\n    CPU max MHz:  3500,0000\n";
const DMIDECODE: &str = "Processor Information\n\tFlags:\n\tMax Speed: 2600 MHz\n\tCurrent Speed: 2500 MHz\n";
const GREP: &str = "cpu MHz : 2999.000\ncpu MHz : 2999.000\n";

/// The count if it is certain, cpuinfo's clock, and dmidecode's.
fn read(text: &str) -> (Option<usize>, Option<u64>, Option<u64>) {
    let Paste { root, smbios } = Paste::split(text).unwrap();
    let host = Host::read(&root, smbios).unwrap();
    let current = host.smbios.as_ref().ok().and_then(|table| table.processors[0].current);
    let count = host.pasted.as_ref().unwrap().counts_cpus.then_some(host.topology.online.len());
    (count, host.cpuinfo_entry(0).clock.map(|mhz| mhz.whole()), current.map(|mhz| mhz.whole()))
}

#[test]
fn the_parts_are_read_in_any_order_and_behind_any_prefix() {
    for [a, b, c] in [[CPUINFO, LSCPU, DMIDECODE], [DMIDECODE, CPUINFO, LSCPU], [LSCPU, DMIDECODE, GREP]] {
        let text = format!("$ one\n{a}me@host:~$ two | grep MHz\n{b}Is that right? clock: odd\nclock: 100MHz\n{c}");
        assert_eq!(read(&text), (Some(2), Some(2999), Some(2500)), "{text}");
        for prefix in line_prefix::PREFIXES {
            assert_eq!(read(&line_prefix::behind(prefix, &text)), read(&text), "{}", prefix(1));
        }
    }
}

#[test]
fn what_touches_the_first_line_loses_no_cpu() {
    for start in ["```", "$ ", "[10:32] sam: ", "sam 10:32 AM ```", "me@host:~$ "] {
        assert_eq!(read(&format!("{start}{}```", CPUINFO.trim_end())), (Some(2), Some(2999), None), "{start}");
        assert_eq!(read(&format!("{start}Current Speed: 2500 MHz```")), (None, None, Some(2500)), "{start}");
    }
}

#[test]
fn colours_make_no_difference() {
    assert_eq!(read(&GREP.replace("MHz", "\x1b[01;31m\x1b[KMHz\x1b[m")), read(GREP));
}

#[test]
fn cpus_are_counted_only_from_a_whole_list() {
    let (head, tail) = CPUINFO.split_at(CPUINFO.len() / 2);
    for part in [head, tail, GREP] {
        assert_eq!(read(part), (None, Some(2999), None), "{part}");
        assert_eq!(read(&format!("{part}{LSCPU}")).0, Some(2));
    }
}

#[test]
fn other_text_and_two_machines_are_refused() {
    for text in ["", "hello: world", &CPUINFO.repeat(2), &format!("{LSCPU}CPU(s): 8\n")] {
        assert!(Paste::split(text).is_err(), "{text}");
    }
}
