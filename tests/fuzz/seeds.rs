//! Small inputs that use every part of each format.

use truehz_core::assess::assess;
use truehz_core::host::smbios::Smbios;
use truehz_core::judge::Thresholds;
use truehz_core::machine::Machine;
use truehz_core::rating::Policy;
use truehz_nomad::{Report, Version};
use truehz_probe::{Flow, Request};

const DMIDECODE: &str = include_str!("../../tests/fixtures/dmidecode.txt");
const CPUINFO: &str = "processor : 0\nvendor_id : x\nmodel name : A @ 2.00GHz\ncpu MHz : 2000\nbogomips : 4000\nflags \
                       : hypervisor\nprocessor : 1\n";
const CLOUD_INIT: &str =
    r#"{"ds": {"meta_data": {"imds": {"compute": {"vmSize": "Standard_B2s"}}, "instance-type": "t2.micro"}}}"#;
const MOUNT: &str = "1 0 0:1 / /sys/fs/cgroup rw - cgroup2 none rw\n";

pub(super) const MACHINE: [(&str, &str); 16] = [
    ("proc/cpuinfo", CPUINFO),
    ("proc/self/status", "Cpus_allowed_list:\t0-1\n"),
    ("proc/self/cgroup", "0::/a\n"),
    ("proc/self/mountinfo", MOUNT),
    ("proc/sysinfo", "VM00 Control Program: KVM/Linux\n"),
    ("run/cloud-init/instance-data.json", CLOUD_INIT),
    ("sys/fs/cgroup/a/cpu.max", "150000 100000"),
    ("sys/fs/cgroup/a/cpuset.cpus.effective", "0-1"),
    ("sys/devices/system/cpu/online", "0-1"),
    ("sys/devices/system/cpu/isolated", "1"),
    ("sys/devices/system/cpu/cpu0/topology/thread_siblings", "00000003"),
    ("sys/devices/system/cpu/cpu0/cpufreq/cpuinfo_max_freq", "3000000"),
    ("sys/devices/system/node/online", "0"),
    ("sys/devices/system/node/node0/cpulist", "0-1"),
    ("sys/class/dmi/id/product_name", "t3.micro"),
    ("sys/firmware/dmi/tables/DMI", ""),
];

fn texts(all: &[&str]) -> Vec<Vec<u8>> {
    all.iter().map(|text| text.as_bytes().to_vec()).collect()
}

fn table() -> Vec<u8> {
    Smbios::parse(DMIDECODE.as_bytes()).unwrap().to_table()
}

pub(super) fn cpuinfo() -> Vec<Vec<u8>> {
    texts(&[
        CPUINFO,
        "n1: processor : 0\nn1: CPU implementer : 0x41\nn1: CPU part : 0xd08\n",
        "> processor 0: version = FF, machine = 2964\n> cpu number : 0\n> cpu MHz static : 5000\n",
        "hart : 1\nisa : rv64\nCpu6ClkTck : 0ec82e00\nclock : 3000.0MHz\nCPU(s): 2\nProcessor : ARMv6\n",
    ])
}

pub(super) fn smbios() -> Vec<Vec<u8>> {
    let dump = [&b"_SM3_"[..], &[0; 27], &table()].concat();
    let pasted = "09:15 a: Handle 0x1, DMI type 4, 4 bytes\n09:16 a: Current Speed: 2000 MHz\n";
    [texts(&[DMIDECODE, pasted, "2000 MHz\n"]), vec![table(), dump]].concat()
}

pub(super) fn values() -> Vec<Vec<u8>> {
    texts(&[
        "0-3,8",
        "00000001,00000106",
        "CPU @ 2.10GHz",
        "v1.10.2+ent",
        "big=2250, little=1800",
        "basis=work load=heavy cpus=0-3 total-mhz=9",
        "Standard_E8-2s_v3",
        MOUNT,
        CLOUD_INIT,
    ])
}

pub(super) fn flags() -> Vec<Vec<u8>> {
    texts(&["15%", "1h 30m", "500ms", "2400", "3.7GHz", "nvidia/gpu/Tesla T4=2", "0.6", "/truehz/sheet"])
}

pub(super) fn windows() -> Vec<Vec<u8>> {
    let record = |relationship: u8, class: u8, mask: u8| {
        let mut bytes = vec![0; 48];
        (bytes[0], bytes[4], bytes[9], bytes[30], bytes[32]) = (relationship, 48, class, 1, mask);
        bytes
    };
    vec![[record(0, 1, 3), record(0, 0, 4), record(3, 0, 7)].concat()]
}

pub(super) fn settings() -> Vec<Vec<u8>> {
    texts(&["# a\nA=\"b \\\" c\" 'd'\r\nB=e\\\nf\n", "[Service]\nEnvironment=\"PATH=/a b\" C=d\nEnvironmentFile=-/e\n"])
}

pub(super) fn config() -> Vec<Vec<u8>> {
    texts(&[
        include_str!("../../tests/fixtures/stored/drop-in-1.json"),
        "a = <<-E\n b\n E\n/* c */ client { meta { \"x.y\" = [1, \"${f(\"x\")}\"] } } // d",
    ])
}

pub(super) fn quota() -> Vec<Vec<u8>> {
    texts(&[
        "name = \"a\"\nlimit {\n region = \"b\"\n region_limit { cpu = 1, storage { a = 1 } device \"gpu\" { count = \
         2 } }\n}",
        r#"{"Limits": [{"Region": "b", "RegionLimit": {"MemoryMB": 1, "Devices": [{"Name": "a/b/c", "Count": 1}]}}]}"#,
    ])
}

pub(super) fn job() -> Vec<Vec<u8>> {
    texts(&[
        r#"{"Job":{"ID":"a","Type":"batch","Multiregion":{"Regions":[{"Name":"eu","Count":2}]},"TaskGroups":[{"Count":0,
        "Services":[{"Connect":{"Gateway":{}}}],"Tasks":[{"Lifecycle":{"Hook":"prestart","Sidecar":true},
        "Resources":{"CPU":5,"Cores":0,"SecretsMB":1,"MemoryMaxMB":-1,"Devices":[{"Name":"gpu","Count":1}]}}]}]}}"#,
    ])
}

pub(super) fn sheet() -> Vec<Vec<u8>> {
    texts(&[
        "format = 1 # a\nbasis = \"work\"\nwork_version = 1\n[kinds.a]\nmhz_per_cpu = 200\nreadings = \
         1\n[kinds.b.mhz_per_cpu]\np = 300\n",
        "format = 1\nbasis = 'measured'\n[kinds.a.mhz_per_cpu] # b\n# c\np = 300 # d\n[kinds.e]\nmhz_per_cpu.q = 400 \
         # f\ng = 1\n",
        "format = 1\nbasis = 'nominal'\nkinds = { a = { name = \"x\", mhz_per_cpu = { e = 200 } } }\n",
        "format = 1\r\nbasis = 'measured'\r\nkinds.a.mhz_per_cpu = 900\r\n",
        "format = 1\nbasis = measured\nmhz_per_cpu = 2400\n",
        "format = 2\nbasis = 'measured'\n[kinds.a]\nmhz_per_cpu = 200\nchosen = true\nreadings = [300, 200] # \
         b\nunlisted_readings = 1\n",
        "# nothing yet",
    ])
}

pub(super) fn node() -> Vec<Vec<u8>> {
    texts(&[
        r#"{"Name":"n","Status":"ready","Version":"1.9.0","Attributes":{"cpu.modelname":"m","cpu.numcores":"2","cpu.frequency":"9"},
        "Meta":{"truehz.mhz_per_cpu":"2000","truehz.confidence":"high","truehz.kind":"k","truehz.basis":"work"},
        "NodeResources":{"Cpu":{"CpuShares":4000},"Processors":{"Topology":{"Cores":[{"GuessSpeed":2000}]}},
        "Devices":[{"Type":"gpu","Instances":[{}],"Attributes":{"memory":{"Int":1,"Unit":"GiB"}}}]}}"#,
    ])
}

pub(super) fn plan() -> Vec<Vec<u8>> {
    texts(&[
        r#"{"ID":"a","JobID":"a","NodeID":"a","TaskGroup":"g","Name":"n","Status":"ready","Attributes":{"cpu.numcores":"2","v":"1.9.0"},
        "Meta":{"truehz.mhz_per_cpu":"2000","truehz.hardware":"cpuset=0-1; quota=none","truehz.per_core":"true","truehz.detected_mhz":"9"},
        "NodeResources":{"Cpu":{"CpuShares":4000},"Processors":{"Topology":{"Cores":[{"GuessSpeed":2000}]}}},
        "AllocatedResources":{"Tasks":{"t":{"Cpu":{"CpuShares":3000}}}},
        "Constraints":[{"LTarget":"${attr.v}","Operand":"semver","RTarget":">= 1.8, < 2.0"},{"LTarget":"${attr.v}","Operand":"regexp","RTarget":"^1.*"},{"LTarget":"${attr.cpu.totalcompute}"}],
        "ComputedClass":"v1:1","TaskGroups":[{"Name":"g","Update":{"Canary":1},"Tasks":[{"Config":{"cpu_hard_limit":true},"Resources":{"CPU":900}},{"Resources":{"Cores":1}}]}],
        "schema":1,"nodes":[{"id":"a","cpus":2,"survey":{"sure":{"measured_mhz":2900},"cpus_by_label":{"all":2},"warnings":[]}}]}"#,
    ])
}

pub(super) fn capture() -> Vec<Vec<u8>> {
    let manifest = r#"{"format":1,"live":{"os":"linux","arch":"x86_64","cpuid":{"0":[22,0,0,0],"22":[2100,0,0,0]}},"cpus":"0","unreadable":{"a":"denied"},
        "measurement":{"assumed":false,"load":"light","work_version":1,"cpus":[{"id":0,"sustained":2400,"spread":0.02,"work":3000,"doubts":[]}]}}"#;
    let mut archive = tar::Builder::new(Vec::new());
    for (path, content) in [(truehz_core::stored::capture::MANIFEST, manifest), ("proc/cpuinfo", CPUINFO)] {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        archive.append_data(&mut header, path, content.as_bytes()).unwrap();
    }
    vec![archive.get_ref().clone()]
}

pub(super) fn report() -> Vec<Vec<u8>> {
    let machine =
        Machine::of_replay(truehz_core::stored::capture::from_archive(&capture()[0][..]).unwrap(), None, false)
            .unwrap();
    let measured = machine.measure(Request::default(), &mut |_| Flow::Continue).unwrap();
    let evidence = machine.with(&measured);
    let mut report = Report::new(
        assess(evidence, &Policy::default(), &Thresholds::DEFAULT, None).assessment,
        &machine.host,
        Version::CURRENT,
        None,
    );
    report.assessment.claims.clear();
    report.assessment.warnings.clear();
    let mut short = serde_json::json!(report);
    let first = short.to_string();
    short["bench"] = serde_json::json!({"seconds": 1, "interrupted": false, "load": "light", "stalls": 0, "steady_mhz": 9, "noise": 0.1,
        "timeline": {"interval_seconds": 1, "mean_mhz": [9], "cpus": []}});
    vec![first.into(), short.to_string().into()]
}

pub(super) fn machine() -> Vec<Vec<u8>> {
    let own = (0u8..)
        .zip(MACHINE)
        .flat_map(|(index, (_, content))| [index, index + 128].map(|choice| [&[choice], content.as_bytes()].concat()));
    own.chain([[&[143][..], &table()].concat()]).collect()
}

pub(super) fn recording() -> Vec<Vec<u8>> {
    let samples = ["[3000,9000,9030,9030,27000,9030]"; 8].join(",");
    vec![format!(r#"{{"format":1,"add_cycles":1,"cpus":[{{"id":0,"counter":{{"hz":1e9,"step":1,"read_cost":30}},"samples":[{samples}]}}]}}"#).into()]
}

pub(super) fn watch() -> Vec<Vec<u8>> {
    texts(&[include_str!("../../tests/fixtures/stored/watch-1.json")])
}

pub(super) fn proc_files() -> Vec<Vec<u8>> {
    texts(&["cpu  1 2\ncpu0 1 2 3 4 5 6 7 8 0 0\n"])
}

pub fn paste() -> Vec<Vec<u8>> {
    let lscpu = b"$ lscpu\nArchitecture: x86_64\nCPU(s): 2\nOn-line CPU(s) list: 0,1\nModel name: A @ 2GHz\nCPU max MHz: 3000,0\n```cpu MHz : 900\n";
    let parts = cpuinfo().into_iter().chain([include_bytes!("../fixtures/dmidecode.txt").to_vec()]);
    parts.flat_map(|part| [[&part[..], lscpu].concat(), part]).collect()
}
