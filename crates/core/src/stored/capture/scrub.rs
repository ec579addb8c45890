//! Removes from the recorded files anything that could identify a machine.

use std::collections::BTreeMap;

use crate::host::{Tree, cpuinfo, instance};
use crate::text;

/// Path components that are kept, since mount points consist of them. Other cgroup names are replaced, because they can
/// hold container ids, pod UUIDs and host names.
const PUBLIC_NAMES: [&str; 10] =
    ["", "..", "sys", "fs", "cgroup", "unified", "cpu", "cpuset", "cpu,cpuacct", "cpuacct,cpu"];

#[derive(Default)]
struct Aliases(BTreeMap<String, String>);

impl Aliases {
    fn path(&mut self, path: &str) -> String {
        let alias = |name: &str| {
            let fresh = format!("group{}", self.0.len());
            if PUBLIC_NAMES.contains(&name) {
                name.to_owned()
            } else {
                self.0.entry(name.to_owned()).or_insert(fresh).clone()
            }
        };
        path.split('/').map(alias).collect::<Vec<_>>().join("/")
    }
}

fn replace(tree: &mut Tree, path: &str, content: impl FnOnce(&str) -> String) {
    if let Some(Ok(bytes)) = tree.files.get_mut(path) {
        *bytes = content(&text::decode(bytes)).into_bytes();
    }
}

fn rewrite(tree: &mut Tree, path: &str, line: impl FnMut(&str) -> Option<String>) {
    replace(tree, path, |content| content.lines().filter_map(line).map(|line| line + "\n").collect());
}

fn cpuinfo_line(line: &str) -> Option<String> {
    // On s390x this field is part of the machine's serial number.
    let blank = |field: &str| {
        field.split_once("identification =").map_or(field.into(), |(key, _)| format!("{key}identification = 0"))
    };
    Some(line.split(',').map(blank).collect::<Vec<_>>().join(","))
}

pub(super) fn scrub(tree: &mut Tree) {
    let starting_with =
        |keys: &'static [&str]| move |line: &str| keys.iter().any(|key| line.starts_with(key)).then(|| line.to_owned());
    // The prompts and line prefixes of pasted text may hold a host name, and other lines a serial number.
    replace(tree, "proc/cpuinfo", |content| cpuinfo::read_lines(content).unwrap_or_default());
    replace(tree, instance::CLOUD_INIT, instance::only_type);
    rewrite(tree, "proc/cpuinfo", cpuinfo_line);
    rewrite(tree, "proc/self/status", starting_with(&["Cpus_allowed_list:"]));
    rewrite(tree, "proc/sysinfo", starting_with(&["Manufacturer:", "LPAR Number:", "VM00 Control Program:"]));

    let mut aliases = Aliases::default();
    rewrite(tree, "proc/self/cgroup", |line| {
        let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
        if controllers.contains("name=") { None } else { Some(format!("0:{controllers}:{}", aliases.path(path))) }
    });
    rewrite(tree, "proc/self/mountinfo", |line| {
        let mount = truehz_probe::sys::cgroup::mounts(line).next()?;
        let kind = if mount.controllers.is_some() { "cgroup" } else { "cgroup2" };
        let mut options = vec!["rw"];
        options
            .extend(mount.controllers.iter().flatten().map(String::as_str).filter(|option| option.starts_with("cpu")));
        Some(format!(
            "0 0 0:0 {} {} rw - {kind} none {}",
            aliases.path(&mount.subtree),
            aliases.path(&mount.point),
            options.join(",")
        ))
    });
    let rename = |(path, content): (String, _)| match path.rsplit_once('/') {
        Some((folder, file)) if file.starts_with("cpu.") || file.starts_with("cpuset.") => {
            (format!("{}/{file}", aliases.path(folder)), content)
        }
        _ => (path, content),
    };
    tree.files = std::mem::take(&mut tree.files).into_iter().map(rename).collect();
}
