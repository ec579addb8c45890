//! Processor families, and the names of cores that state only a part number.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Arch {
    X86,
    Arm,
    Power,
    S390,
    RiscV,
    #[serde(rename = "loongarch")]
    Loong,
    Sparc,
}

impl Arch {
    /// Parses an architecture name as the kernel or Rust spells it.
    pub(super) fn from_name(name: &str) -> Option<Self> {
        let prefixes = [
            ("x86", Self::X86),
            ("i686", Self::X86),
            ("aarch64", Self::Arm),
            ("arm", Self::Arm),
            ("ppc", Self::Power),
            ("powerpc", Self::Power),
            ("s390", Self::S390),
            ("riscv", Self::RiscV),
            ("loongarch", Self::Loong),
            ("sparc", Self::Sparc),
        ];
        prefixes.into_iter().find(|(prefix, _)| name.starts_with(prefix)).map(|(_, arch)| arch)
    }
}

/// The name of an Arm core. It starts a kind's key, so a machine whose core is added here gets a new key.
pub(super) fn arm_core_name(implementer: &str, part: &str) -> String {
    let name = match (implementer, part) {
        ("0x41", "0xb76") => "ARM1176",
        ("0x41", "0xc07") => "Cortex-A7",
        ("0x41", "0xd03") => "Cortex-A53",
        ("0x41", "0xd05") => "Cortex-A55",
        ("0x41", "0xd07") => "Cortex-A57",
        ("0x41", "0xd08") => "Cortex-A72",
        ("0x41", "0xd09") => "Cortex-A73",
        ("0x41", "0xd0b") => "Cortex-A76",
        ("0x41", "0xd0c") => "Neoverse N1",
        ("0x41", "0xd40") => "Neoverse V1",
        ("0x41", "0xd41") => "Cortex-A78",
        ("0x41", "0xd46") => "Cortex-A510",
        ("0x41", "0xd47") => "Cortex-A710",
        ("0x41", "0xd49") => "Neoverse N2",
        ("0x41", "0xd4d") => "Cortex-A715",
        ("0x41", "0xd4e") => "Cortex-X3",
        ("0x41", "0xd4f") => "Neoverse V2",
        ("0x41", "0xc09") => "Cortex-A9",
        ("0x41", "0xc0d") => "Cortex-A17",
        ("0x41", "0xc0f") => "Cortex-A15",
        ("0x41", "0xd04") => "Cortex-A35",
        ("0x41", "0xd0a") => "Cortex-A75",
        ("0x41", "0xd0d") => "Cortex-A77",
        ("0x41", "0xd42") => "Cortex-A78AE",
        ("0x41", "0xd44") => "Cortex-X1",
        ("0x41", "0xd48") => "Cortex-X2",
        ("0x41", "0xd4b") => "Cortex-A78C",
        ("0x41", "0xd80") => "Cortex-A520",
        ("0x41", "0xd81") => "Cortex-A720",
        ("0x41", "0xd82") => "Cortex-X4",
        ("0x41", "0xd84") => "Neoverse V3",
        ("0x41", "0xd85") => "Cortex-X925",
        ("0x41", "0xd87") => "Cortex-A725",
        ("0x41", "0xd8e") => "Neoverse N3",
        ("0x48", "0xd01") => "TaiShan v110",
        ("0x51", "0x001") => "Oryon",
        ("0xc0", "0xac3") => "Ampere-1",
        ("0xc0", "0xac4") => "Ampere-1a",
        ("0x61", "0x000") => "Apple silicon",
        _ => return format!("Arm core {implementer}/{part}"),
    };
    name.into()
}
