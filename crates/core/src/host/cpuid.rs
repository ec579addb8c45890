//! The x86 `cpuid` instruction. Results are copied first and then decoded, so a capture can be replayed anywhere.

use std::collections::BTreeMap;

use raw_cpuid::{CpuId, CpuIdResult, Hypervisor};
use serde::{Deserialize, Serialize};
use truehz_probe::units::Mhz;

use crate::text;

/// Hyper-V's privileges leaf. Bit 0 of `ebx` allows creating guests, and is set only on the host: Windows with Hyper-V
/// or its security features on.
const HYPER_V_RIGHTS: u32 = 0x4000_0003;
const BRAND_LEAVES: std::ops::RangeInclusive<u32> = 0x8000_0002..=0x8000_0004;

/// The registers `eax` to `edx` for each leaf. Leaf 3, the serial number, is never read.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Leaves(pub BTreeMap<u32, [u32; 4]>);

impl Leaves {
    #[cfg(any(target_arch = "x86_64", all(target_arch = "x86", target_feature = "sse")))]
    pub(super) fn ask() -> Option<Self> {
        let leaves =
            [0, 1, 0x15, 0x16, 0x4000_0000, HYPER_V_RIGHTS, 0x4000_0010, 0x8000_0000].into_iter().chain(BRAND_LEAVES);
        let ask = |leaf| {
            let CpuIdResult { eax, ebx, ecx, edx } = raw_cpuid::cpuid!(leaf);
            (leaf, [eax, ebx, ecx, edx])
        };
        Some(Self(leaves.map(ask).collect()))
    }

    #[cfg(not(any(target_arch = "x86_64", all(target_arch = "x86", target_feature = "sse"))))]
    pub(super) fn ask() -> Option<Self> {
        None
    }
}

#[derive(Debug)]
pub struct Cpuid {
    pub brand: Option<String>,
    pub family_and_model: Option<(u32, u32)>,
    pub base: Option<Mhz>,
    /// The time-stamp counter's rate, as the hypervisor or the processor states it.
    pub counter: Option<Mhz>,
    pub is_guest: bool,
    pub hypervisor: Option<&'static str>,
    pub is_tcg: bool,
}

impl Cpuid {
    pub(super) fn decode(leaves: &Leaves) -> Self {
        let cpuid = CpuId::with_cpuid_reader(|leaf: u32, _: u32| {
            let registers = leaves.0.get(&leaf).copied().unwrap_or_default();
            // `raw_cpuid` reads the brand string from the registers' bytes, so a big-endian host must swap them.
            let [eax, ebx, ecx, edx] = if BRAND_LEAVES.contains(&leaf) { registers.map(u32::to_le) } else { registers };
            CpuIdResult { eax, ebx, ecx, edx }
        });
        let hypervisor = cpuid.get_hypervisor_info();
        let identity = hypervisor.as_ref().map(|info| info.identify());
        let is_host = identity == Some(Hypervisor::HyperV)
            && leaves.0.get(&HYPER_V_RIGHTS).is_some_and(|[_, ebx, ..]| ebx & 1 == 1);
        let by_hypervisor = hypervisor.and_then(|info| Mhz::from_khz(info.tsc_frequency()?.into()));
        Self {
            brand: cpuid.get_processor_brand_string().and_then(|brand| text::name(brand.as_str())),
            family_and_model: cpuid.get_feature_info().map(|info| (info.family_id().into(), info.model_id().into())),
            base: cpuid
                .get_processor_frequency_info()
                .and_then(|info| Mhz::from_whole(info.processor_base_frequency().into())),
            counter: by_hypervisor.or_else(|| Mhz::from_khz(cpuid.get_tsc_info()?.tsc_frequency()? / 1000)),
            is_guest: cpuid.get_feature_info().is_some_and(|features| features.has_hypervisor()) && !is_host,
            is_tcg: identity == Some(Hypervisor::QEMU),
            hypervisor: identity.and_then(name_of),
        }
    }
}

fn name_of(hypervisor: Hypervisor) -> Option<&'static str> {
    Some(match hypervisor {
        Hypervisor::KVM => "KVM",
        Hypervisor::QEMU => "QEMU",
        Hypervisor::Xen => "Xen",
        Hypervisor::VMware => "VMware",
        Hypervisor::HyperV => "Hyper-V",
        Hypervisor::Bhyve => "bhyve",
        Hypervisor::QNX => "QNX",
        Hypervisor::ACRN => "ACRN",
        Hypervisor::Unknown(id, ..) if id.to_le_bytes() == *b"VBox" => "VirtualBox",
        Hypervisor::Unknown(..) => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mhz(value: impl Into<f64>) -> truehz_probe::units::Mhz {
        truehz_probe::units::Mhz::new(value.into()).unwrap()
    }

    fn words(text: &str) -> Vec<u32> {
        format!("{text:\0<48}").as_bytes().chunks(4).map(|word| u32::from_le_bytes(word.try_into().unwrap())).collect()
    }

    fn guest(hypervisor: &str, base: u32) -> Cpuid {
        let intel = words("GenuineIntel");
        let id = words(hypervisor);
        let brand = words("Example CPU @ 2.10GHz");
        let mut leaves = BTreeMap::from([
            (0, [0x16, intel[0], intel[2], intel[1]]),
            (1, [0, 0, 1 << 31, 0]),
            (0x16, [base, 0, 0, 0]),
            (0x4000_0000, [0x4000_0010, id[0], id[1], id[2]]),
            (0x4000_0010, [2_095_078, 0, 0, 0]),
            (0x8000_0000, [0x8000_0008, 0, 0, 0]),
        ]);
        leaves.extend(BRAND_LEAVES.zip(brand.chunks(4).map(|leaf| leaf.try_into().unwrap())));
        Cpuid::decode(&Leaves(leaves))
    }

    #[test]
    fn a_dump_decodes_the_same_on_any_host() {
        let found = guest("KVMKVMKVM", 2100);
        assert_eq!(found.brand.as_deref(), Some("Example CPU @ 2.10GHz"));
        assert_eq!((found.base, found.counter), (Some(mhz(2100)), Some(mhz(2095.078))));
        assert_eq!((found.hypervisor, found.is_tcg), (Some("KVM"), false));
    }

    #[test]
    fn zero_leaves_claim_nothing_and_tcg_is_known() {
        let found = guest("TCGTCGTCGTCG", 0);
        assert_eq!((found.base, found.is_tcg), (None, true));
    }
}
