//! The cpuset and the CPU quota of this process's cgroups, versions 1 and 2.

use truehz_probe::cpuset::CpuSet;
use truehz_probe::sys::cgroup::{components, folders};

use super::root::Root;

/// The usual cgroup mounts, assumed for a file tree that was copied without `mountinfo`.
const USUAL_MOUNTS: &str = "\
0 0 0:0 / /sys/fs/cgroup rw - cgroup2 none rw
0 0 0:0 / /sys/fs/cgroup/cpu rw - cgroup none cpu
0 0 0:0 / /sys/fs/cgroup/cpu,cpuacct rw - cgroup none cpu
0 0 0:0 / /sys/fs/cgroup/cpuset rw - cgroup none cpuset";

#[derive(Debug, Default)]
pub struct Cgroup {
    pub cpuset: Option<CpuSet>,
    /// The lowest quota of this cgroup and its ancestors, in CPUs.
    pub quota: Option<f64>,
    /// The cpuset and quota of the outermost visible cgroup. In a container they apply to all its processes.
    pub outer_cpuset: Option<CpuSet>,
    pub outer_quota: Option<f64>,
    /// The last part of this process's cgroup path in each hierarchy. Under systemd it is the unit's name.
    pub names: Vec<String>,
    /// Whether that cgroup lies directly below the root, so that no slice limits it.
    pub is_in_root_slice: bool,
}

fn quota_in(root: &Root, folder: &str) -> Option<f64> {
    let (quota, period): (u64, u64) = match root.value(&format!("{folder}/cpu.max")) {
        Ok(both) => both.split_once(' ').and_then(|(quota, period)| quota.parse().ok().zip(period.parse().ok()))?,
        Err(_) => {
            (root.parsed(&format!("{folder}/cpu.cfs_quota_us"))?, root.parsed(&format!("{folder}/cpu.cfs_period_us"))?)
        }
    };
    (quota > 0 && period > 0).then(|| quota as f64 / period as f64)
}

fn cpuset_in(root: &Root, folder: &str) -> Option<CpuSet> {
    ["cpuset.cpus.effective", "cpuset.effective_cpus", "cpuset.cpus"]
        .iter()
        .find_map(|file| root.parsed(&format!("{folder}/{file}")))
}

impl Cgroup {
    pub(super) fn read(root: &Root) -> Self {
        let membership = root.text("proc/self/cgroup").unwrap_or_default();
        let mountinfo = root.text("proc/self/mountinfo").unwrap_or_else(|_| USUAL_MOUNTS.into());
        let names = membership.lines().filter_map(|line| Some(line.rsplit_once('/')?.1.to_owned())).collect();
        let depths = membership.lines().filter_map(|line| Some(components(line.splitn(3, ':').nth(2)?).len()));
        let mut cgroup = Self { names, is_in_root_slice: depths.max() == Some(1), ..Self::default() };
        for folder in folders(&membership, &mountinfo, "cpuset") {
            let cpuset = cpuset_in(root, &folder.path);
            if folder.is_outermost && cgroup.outer_cpuset.is_none() {
                cgroup.outer_cpuset.clone_from(&cpuset);
            }
            cgroup.cpuset = cgroup.cpuset.or(cpuset);
        }
        for folder in folders(&membership, &mountinfo, "cpu") {
            let Some(quota) = quota_in(root, &folder.path) else { continue };
            cgroup.quota = Some(cgroup.quota.map_or(quota, |other| other.min(quota)));

            if folder.is_outermost {
                cgroup.outer_quota = Some(quota);
            }
        }
        cgroup
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_ancestors_quota_counts_and_the_nearest_cpuset_wins() {
        let root = Root::of(&[
            ("proc/self/cgroup", "0::/a/b c\n"),
            ("proc/self/mountinfo", "1 0 0:1 / /my\\040groups rw shared:4 - cgroup2 none rw\n"),
            ("my groups/cpuset.cpus.effective", "0-7"),
            ("my groups/a/cpuset.cpus.effective", "2-3"),
            ("my groups/a/cpu.max", "50000 100000"),
            ("my groups/a/b c/cpu.max", "max 100000"),
        ]);
        let cgroup = Cgroup::read(&root);
        assert_eq!(cgroup.quota, Some(0.5));
        assert_eq!(cgroup.cpuset, "2-3".parse().ok());
    }

    #[test]
    fn a_version_1_container_sees_its_cgroup_at_the_mount_point() {
        let root = Root::of(&[
            ("proc/self/cgroup", "4:cpuset:/box/1\n3:cpu,cpuacct:/box/1/inner\n0::/\n"),
            ("proc/self/mountinfo", "1 0 0:1 /box/1 /sys/fs/cgroup/cpu,cpuacct ro - cgroup cgroup rw,cpu,cpuacct\n"),
            ("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "150000"),
            ("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000"),
            ("sys/fs/cgroup/cpu,cpuacct/inner/cpu.cfs_quota_us", "-1"),
            ("sys/fs/cgroup/cpu,cpuacct/inner/cpu.cfs_period_us", "100000"),
        ]);
        assert_eq!(Cgroup::read(&root).quota, Some(1.5));
    }

    #[test]
    fn nonsense_is_no_quota() {
        for content in ["0 100000", "100000 0", "-5 100000", "", "max"] {
            assert_eq!(Cgroup::read(&Root::of(&[("sys/fs/cgroup/cpu.max", content)])).quota, None);
        }
    }
}
