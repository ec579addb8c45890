//! GPUs on the PCI bus. This needs no driver.

use crate::host::Root;
use crate::text;

const FOLDER: &str = "sys/bus/pci/devices";
pub(super) const NVIDIA: u32 = 0x10de;
const AMD: u32 = 0x1002;
const INTEL: u32 = 0x8086;

/// PCI vendors whose display controllers cannot compute: server management chips and emulated displays.
const DISPLAYS_ONLY: [u32; 17] = [
    0x1a03, // ASPEED
    0x102b, // Matrox
    0x19e5, // Huawei iBMC
    0x18ca, // XGI
    0x126f, // Silicon Motion
    0x1039, // SiS
    0x5333, // S3
    0x1023, // Trident
    0x1013, // Cirrus Logic
    0x1234, // QEMU
    0x1b36, // QXL
    0x1af4, // virtio
    0x15ad, // VMware
    0x1414, // Hyper-V
    0x80ee, // VirtualBox
    0x1ab8, // Parallels
    0x1d0f, // Amazon EC2
];

/// Device ids of ATI chips too old for compute, such as the Rage XL and the ES1000 on many server boards.
const OLD_ATI: std::ops::RangeInclusive<u32> = 0x3100..=0x5fff;

pub struct PciCard {
    pub address: String,
    pub vendor: u32,
    pub device: Option<u32>,
    pub driver: Option<String>,
}

pub(super) fn vendor_name(vendor: u32) -> String {
    match vendor {
        NVIDIA => "nvidia".into(),
        AMD => "amd".into(),
        INTEL => "intel".into(),
        other => format!("{other:#06x}"),
    }
}

fn card_at(root: &Root, address: &str) -> Option<PciCard> {
    let hex = |file: &str| {
        u32::from_str_radix(root.value(&format!("{FOLDER}/{address}/{file}")).ok()?.trim_start_matches("0x"), 16).ok()
    };
    let class = hex("class").map(|class| class >> 8).filter(|class| class >> 8 == 0x03 || *class == 0x1200)?;
    let vendor = hex("vendor")?;
    let device = hex("device");
    let is_gpu = match class {
        _ if vendor == AMD && device.is_some_and(|id| OLD_ATI.contains(&id)) => false,
        0x0300 | 0x0302 => !DISPLAYS_ONLY.contains(&vendor),
        0x0380 => vendor == AMD || vendor == INTEL,
        0x1200 => vendor == AMD,
        _ => false,
    };
    // Skip SR-IOV virtual functions: each is part of the card that `physfn` links to.
    if !is_gpu || hex("physfn/vendor").is_some() {
        return None;
    }
    let uevent = root.value(&format!("{FOLDER}/{address}/uevent")).unwrap_or_default();
    let driver = uevent.lines().find_map(|line| text::name(line.strip_prefix("DRIVER=")?));
    Some(PciCard { address: text::name(address)?, vendor, device, driver })
}

/// One entry for each physical card, in order of address.
pub fn scan(root: &Root) -> Vec<PciCard> {
    let mut cards: Vec<PciCard> =
        root.list(FOLDER, |_| true).iter().filter_map(|address| card_at(root, address)).collect();
    let slot = |card: &PciCard| {
        (card.address.rsplit_once('.').map_or(&*card.address, |(slot, _)| slot).to_owned(), card.vendor)
    };
    cards.dedup_by_key(|card| slot(card));
    cards
}
