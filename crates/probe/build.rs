//! Names the targets that have a probe, and those that can count cycles, so that each list stands once in the source.

fn main() {
    let target = |key: &str| std::env::var(format!("CARGO_CFG_TARGET_{key}")).unwrap_or_default();
    let os = target("OS");
    let arch = target("ARCH");
    let has_chains = ["x86_64", "aarch64", "arm", "powerpc64", "riscv64", "s390x"].contains(&arch.as_str());
    let has_words = (arch == "arm" && target("ABI") == "eabihf") || target("POINTER_WIDTH") == "64";

    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(can_measure, can_count_cycles)");
    if has_chains && has_words && (os == "linux" || os == "macos" || (os == "windows" && arch == "x86_64")) {
        println!("cargo::rustc-cfg=can_measure");
    }
    // The architectures that the perf-event2 crate has bindings for.
    if std::env::var_os("CARGO_FEATURE_CYCLE_COUNTER").is_some()
        && os == "linux"
        && ["x86_64", "aarch64", "riscv64"].contains(&arch.as_str())
    {
        println!("cargo::rustc-cfg=can_count_cycles");
    }
}
