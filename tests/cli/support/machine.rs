//! Small machine trees, made for the tests.

use std::fmt::Display;
use std::fs;
use std::ops::Range;
use std::path::PathBuf;

use serde_json::{Value, json};

pub const CPU: &str = "sys/devices/system/cpu";

/// The kind of `Machine::qemu`. Sheets store it, so it must never change.
pub const KIND: &str = "example-2500-fc12b578";

pub struct Machine {
    scratch: tempfile::TempDir,
    root: PathBuf,
}

impl Machine {
    pub fn empty() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().join("root");
        fs::create_dir(&root).unwrap();
        Self { scratch, root }
    }

    pub fn root(&self) -> &str {
        self.root.to_str().unwrap()
    }

    /// A path outside the root.
    pub fn beside(&self, name: &str) -> String {
        self.scratch.path().join(name).to_str().unwrap().into()
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.root.join(file)
    }

    pub fn bytes(&self, file: &str, content: &[u8]) -> &Self {
        fs::create_dir_all(self.path(file).parent().unwrap()).unwrap();
        fs::write(self.path(file), content).unwrap();
        self
    }

    pub fn file(&self, file: &str, content: impl Display) -> &Self {
        self.bytes(file, format!("{content}\n").as_bytes())
    }

    pub fn remove(&self, file: &str) -> &Self {
        fs::remove_file(self.path(file)).unwrap();
        self
    }

    /// One core for each CPU, in one socket and one NUMA node, with this block of `/proc/cpuinfo` for each.
    pub fn with_cpuinfo(count: usize, block: impl Fn(usize) -> String) -> Self {
        let (machine, all) = (Self::empty(), format!("0-{}", count - 1));
        machine.file(
            "proc/cpuinfo",
            (0..count).map(|id| format!("processor\t: {id}\n{}\n\n", block(id))).collect::<String>(),
        );
        machine
            .file(&format!("{CPU}/online"), &all)
            .file("sys/devices/system/node/online", 0)
            .file("sys/devices/system/node/node0/cpulist", &all);
        for id in 0..count {
            machine.cpu(id, "topology/thread_siblings_list", id).cpu(id, "topology/core_siblings_list", &all);
        }
        machine
    }

    pub fn x86(count: usize, brand: &str, flags: &str, mhz: impl Fn(usize) -> f64) -> Self {
        Self::with_cpuinfo(count, |id| {
            format!("vendor_id\t: Example\nmodel name\t: {brand}\ncpu MHz\t\t: {:.3}\nflags\t\t: fpu {flags}", mhz(id))
        })
    }

    pub fn arm(parts: &[&str]) -> Self {
        Self::with_cpuinfo(parts.len(), |id| {
            format!("BogoMIPS\t: 48.00\nCPU implementer\t: 0x41\nCPU part\t: {}", parts[id])
        })
    }

    /// A guest of 2500 MHz whose SMBIOS table is QEMU's.
    pub fn qemu(count: usize) -> Self {
        let machine = Self::x86(count, "Example Processor", "hypervisor", |_| 2500.0);
        machine.smbios("QEMU", 2000, 2000);
        machine
    }

    pub fn cpu(&self, id: usize, file: &str, content: impl Display) -> &Self {
        self.file(&format!("{CPU}/cpu{id}/{file}"), content)
    }

    pub fn cpufreq(&self, ids: Range<usize>, files: &[(&str, &str)]) -> &Self {
        for (id, (file, content)) in ids.flat_map(|id| files.iter().map(move |file| (id, file))) {
            self.cpu(id, &format!("cpufreq/{file}"), content);
        }
        self
    }

    /// A system record and a processor record, each with a serial number that begins with SECRET.
    pub fn smbios(&self, maker: &str, max: u16, current: u16) -> &Self {
        let system =
            [&[1, 25, 0, 1, 1, 0, 0, 2][..], b"SECRET-UUID-0123", &[6], maker.as_bytes(), b"\0SECRET-SYSTEM\0\0"]
                .concat();
        let mut processor = [0; 35];
        processor[..2].copy_from_slice(&[4, 35]);
        processor[0x14..0x19].copy_from_slice(&[&max.to_le_bytes()[..], &current.to_le_bytes(), &[0x41]].concat());
        (processor[0x07], processor[0x20], processor[0x21]) = (1, 2, 3);
        let table =
            [&system[..], &processor, maker.as_bytes(), b"\0SECRET-CPU\0SECRET-ASSET\0\0", &[127, 4, 0, 2, 0, 0]]
                .concat();
        self.bytes("sys/firmware/dmi/tables/DMI", &table).file("sys/class/dmi/id/sys_vendor", maker)
    }

    /// Makes it an unpacked capture. Each list is one measurement's clocks; `more` has JSON keys for each CPU's reading.
    pub fn measured(&self, readings: &[&[f64]], more: &str) -> &Self {
        let more: serde_json::Map<_, _> = serde_json::from_str(&format!("{{{more}}}")).unwrap();
        let cpu = |(id, mhz): (usize, &f64)| {
            let mut cpu = json!({"id": id, "sustained": mhz, "spread": 0.001, "doubts": []});
            cpu.as_object_mut().unwrap().extend(more.clone());
            cpu
        };
        let measurement = |clocks: &&[f64]| json!({"assumed": false, "load": "light", "work_version": 1, "cpus": clocks.iter().enumerate().map(cpu).collect::<Value>()});
        let all: Vec<Value> = readings.iter().map(measurement).collect();
        let cpus = format!("0-{}", readings[0].len() - 1);
        self.file("truehz-capture.json", json!({"format": 1, "live": {}, "cpus": cpus, "measurement": all[0], "later_measurements": all[1..], "unreadable": {}}))
    }

    /// A guest of two CPUs, with the clock that they have in each measurement.
    pub fn reading(clocks: &[f64], more: &str) -> Self {
        let (machine, pairs) = (Self::qemu(2), clocks.iter().map(|mhz| [*mhz; 2]).collect::<Vec<_>>());
        machine.measured(&pairs.iter().map(|pair| &pair[..]).collect::<Vec<_>>(), more);
        machine
    }

    pub fn sure(mhz: f64) -> Self {
        Self::reading(&[mhz], "")
    }

    pub fn disturbed(mhz: f64) -> Self {
        Self::reading(&[mhz], r#""doubts": ["disturbed"]"#)
    }

    pub fn pci(&self, address: &str, vendor: &str, class: &str, driver: &str) -> &Self {
        let file = |name| format!("sys/bus/pci/devices/{address}/{name}");
        self.file(&file("vendor"), vendor)
            .file(&file("device"), "0x1eb8")
            .file(&file("class"), class)
            .file(&file("uevent"), format!("DRIVER={driver}"))
    }
}
