//! Finds a process's cgroups, versions 1 and 2, and follows how long their CPU quotas throttle it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use procfs_core::process::MountInfo;

const MAX_DEPTH: usize = 64;

const MAX_MOUNTS: usize = 16;

pub struct Mount {
    /// The cgroup that the mount point shows.
    pub subtree: String,
    pub point: String,
    /// The mount's controllers in cgroup v1; `None` for v2.
    pub controllers: Option<BTreeSet<String>>,
}

pub fn mounts(mountinfo: &str) -> impl Iterator<Item = Mount> {
    let unescape = |field: &str| field.replace("\\040", " ").replace("\\134", "\\");
    mountinfo.lines().filter_map(move |line| {
        let mount = MountInfo::from_line(line).ok()?;
        let controllers = match mount.fs_type.as_str() {
            "cgroup2" => None,
            "cgroup" => Some(mount.super_options.into_keys().collect()),
            _ => return None,
        };
        Some(Mount { subtree: unescape(&mount.root), point: unescape(mount.mount_point.to_str()?), controllers })
    })
}

fn lists(controllers: &str, wanted: &str) -> bool {
    controllers.split(',').any(|controller| controller == wanted)
}

pub fn components(path: &str) -> Vec<&str> {
    path.split('/').filter(|part| !part.is_empty()).take(MAX_DEPTH).collect()
}

pub struct Folder {
    /// From the root, without a leading slash.
    pub path: String,
    pub is_outermost: bool,
}

/// The folders of this process's cgroup and its visible ancestors, nearest first, in each mount for `controller`.
pub fn folders(membership: &str, mountinfo: &str, controller: &str) -> Vec<Folder> {
    let serves = |mount: &Mount| mount.controllers.as_ref().is_none_or(|listed| listed.contains(controller));
    let mut folders = Vec::new();
    for mount in mounts(mountinfo).filter(serves).take(MAX_MOUNTS) {
        let path = membership.lines().find_map(|line| {
            let (listed, path) = line.split_once(':')?.1.split_once(':')?;
            if mount.controllers.is_some() { lists(listed, controller) } else { listed.is_empty() }.then_some(path)
        });
        let path = components(path.unwrap_or("/"));
        let subtree = components(&mount.subtree);
        // A container may see only its own cgroup, at the mount point, whatever it is called outside.
        let below = path.strip_prefix(&subtree[..]).filter(|below| !below.contains(&"..")).unwrap_or_default();
        folders.extend((0..=below.len()).rev().map(|depth| Folder {
            path: [&components(&mount.point), &below[..depth]].concat().join("/"),
            is_outermost: depth == 0,
        }));
    }
    folders
}

/// How long a cgroup has been throttled so far, from its `cpu.stat`.
pub fn parse_throttled(stat: &str) -> Option<Duration> {
    stat.lines().find_map(|line| match line.split_once(' ')? {
        ("throttled_usec", count) => count.parse().ok().map(Duration::from_micros),
        ("throttled_time", count) => count.parse().ok().map(Duration::from_nanos),
        _ => None,
    })
}

fn read(folder: &str, file: &str) -> String {
    super::linux_file(&format!("/{folder}/{file}"))
}

fn throttled_in(path: &str) -> Option<Duration> {
    parse_throttled(&super::linux_file(path))
}

fn has_quota(folder: &str) -> bool {
    ["cpu.max", "cpu.cfs_quota_us"]
        .iter()
        .any(|file| read(folder, file).starts_with(|first: char| first.is_ascii_digit()))
}

/// The quotas over some processes of this machine. Other systems than Linux have none.
#[derive(Default)]
pub(crate) struct Quotas {
    /// Each content of `/proc/ID/cgroup` that has been looked into.
    memberships: BTreeSet<String>,
    /// For each file that counts throttling, the time at the last reading.
    throttled: BTreeMap<String, Duration>,
}

impl Quotas {
    pub(crate) fn of_this_process() -> Self {
        let mut quotas = Self::default();
        quotas.follow("self");
        quotas
    }

    /// Adds the quotas over a process.
    pub(crate) fn follow(&mut self, process: impl std::fmt::Display) {
        let membership = read(&format!("proc/{process}"), "cgroup");
        if membership.is_empty() || !self.memberships.insert(membership.clone()) {
            return;
        }
        for Folder { path, .. } in folders(&membership, &read("proc/self", "mountinfo"), "cpu") {
            // Since Linux 6.6 one file has all throttling of a cgroup, also that by a parent which a container cannot see.
            let local = format!("/{path}/cpu.stat.local");
            if let Some(so_far) = throttled_in(&local) {
                self.throttled.entry(local).or_insert(so_far);
                return;
            }
            let own = format!("/{path}/cpu.stat");
            if has_quota(&path)
                && let Some(so_far) = throttled_in(&own)
            {
                self.throttled.entry(own).or_insert(so_far);
            }
        }
    }

    /// The time throttled since the last call, summed over CPUs.
    pub(crate) fn take_throttled(&mut self) -> Duration {
        let mut sum = Duration::ZERO;
        for (path, earlier) in &mut self.throttled {
            let now = throttled_in(path).unwrap_or(*earlier);
            sum += now.saturating_sub(std::mem::replace(earlier, now));
        }
        sum
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_throttled_time_is_read_in_either_versions_unit() {
        for stat in ["nr_throttled 4\nthrottled_usec 2500\n", "throttled_time 2500000"] {
            assert_eq!(parse_throttled(stat), Some(Duration::from_micros(2500)));
        }
        assert_eq!(parse_throttled("usage_usec 7"), None);
    }
}
