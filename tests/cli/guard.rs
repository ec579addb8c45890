//! The guard in `apply`, against a mock cluster whose state the tests change.

use std::fs;
use std::path::Path;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use serde_json::json;

use crate::support::machine::{KIND, Machine};
use crate::support::mock::{self, Mock, ok, refusal};
use crate::support::node::Node;
use crate::support::{Ran, feed, warns};

/// What Nomad detects on `Machine::qemu(2)`.
const DETECTED_MHZ: u64 = 4000;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Server {
    #[default]
    Up,
    Down,
    /// The token's policy denies the namespace of the jobs.
    HidesJobs,
    /// It is of another cluster, or has collected the node.
    LacksNode,
    /// It has marked the node down, and its allocations lost.
    HasNodeDown,
    /// It is not Nomad, and answers 200 to everything.
    SaysOk,
    /// It is the node's own agent, whose `data_dir` is `data`.
    OwnAgent,
}

#[derive(Clone, Copy, Debug, Default)]
struct State {
    server: Server,
    total: u64,
    reserved: u64,
    held: u64,
}

/// A node that has joined a cluster.
struct Member {
    node: Node,
    state: Arc<Mutex<State>>,
    mock: Mock,
}

fn answer(request: &mock::Request, state: State, data_dir: &Path) -> mock::Reply {
    let hides_jobs = state.server == Server::HidesJobs;
    match request.path.as_str() {
        _ if state.server == Server::Down => refusal(502, "bad gateway"),
        _ if state.server == Server::SaysOk => ok(&json!({"status": "ok"})),
        "/v1/node/id-a/allocations" if state.server == Server::HasNodeDown => ok(&json!([])),
        "/v1/agent/self" if state.server == Server::OwnAgent => {
            ok(&json!({"config": {"DataDir": data_dir}, "stats": {"client": {"node_id": "id-a"}}}))
        }
        "/v1/node/id-a" if state.server == Server::LacksNode => refusal(404, "node not found"),
        "/v1/node/id-a" => {
            let mut node = mock::node("a", "Guest", 2, [0, 0, 2000], state.total);
            node["ReservedResources"]["Cpu"]["CpuShares"] = state.reserved.into();
            if state.server == Server::HasNodeDown {
                node["Status"] = "down".into();
            }
            ok(&node)
        }
        "/v1/node/id-a/allocations" if !hides_jobs => ok(&json!([mock::allocation("web", "a", state.held)])),
        "/v1/allocations" if hides_jobs && request.parameter("namespace") == Some("secret") => refusal(403, "denied"),
        "/v1/node/id-a/allocations" | "/v1/allocations" => ok(&json!([])),
        "/v1/agent/self" => refusal(403, "Permission denied"),
        "/v1/acl/token/self" => ok(&json!({"Policies": null, "Roles": [{"ID": "r"}]})),
        "/v1/acl/role/r" => ok(&json!({"Policies": [{"Name": "p"}]})),
        "/v1/acl/policy/p" => ok(&json!({"Rules": "namespace \"secret\" { policy = \"deny\" }"})),
        _ => refusal(404, "not found"),
    }
}

impl Member {
    /// It has not run `apply` yet.
    fn new() -> Self {
        let node = Node::new();
        node.write("data/client/client-id", "id-a");
        node.write("nomad.d/nomad.hcl", format!("data_dir = {:?}\nclient {{ state_dir = \"\" }}", node.path("data")));
        let state = Arc::new(Mutex::new(State { total: DETECTED_MHZ, ..State::default() }));
        let shared = Arc::clone(&state);
        let data_dir = node.path("data");
        let mock = Mock::start(move |request| answer(request, *shared.lock().unwrap(), &data_dir));
        Self { node, state, mock }
    }

    /// It runs with a total of 6000 MHz, of which its jobs hold this much.
    fn holding(held: u64) -> Self {
        let member = Self::new();
        member.apply(&Machine::sure(3000.0), "").exits(0);
        member.set(|state| *state = State { total: 6000, held, ..*state });
        member
    }

    fn set(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.state.lock().unwrap());
    }

    fn apply(&self, machine: &Machine, arguments: &str) -> Ran {
        feed(self.node.command("", machine, arguments).env("NOMAD_ADDR", &self.mock.address), b"")
    }

    fn status(&self, machine: &Machine, arguments: &str) -> Ran {
        let folder = self.node.path("nomad.d");
        let line = format!("status --config-dir {} --root {} {arguments}", folder.display(), machine.root());
        crate::fleet::against(&self.mock, &line.split_whitespace().collect::<Vec<_>>(), "")
    }

    /// The total that Nomad gets when it next starts.
    fn next_total(&self) -> u64 {
        self.node.total().unwrap_or(DETECTED_MHZ)
    }
}

#[test]
fn every_way_to_a_total_that_the_jobs_do_not_fit_is_refused() {
    let member = Member::holding(5500);
    member.node.write("low.toml", format!("format = 2\nbasis = 'measured'\nkinds.{KIND}.mhz_per_cpu = 2700"));
    let before = member.node.read("nomad.d/zz-truehz.json");
    for (mhz, arguments) in [
        (2100.0, ""),
        (2700.0, "--force"),
        (3000.0, "--scale 0.9 --per-core"),
        (3000.0, "--basis nominal"),
        (3000.0, "--sheet low.toml"),
        (3000.0, "--total-mhz 5499"),
        (3000.0, "--total-mhz 5499 --check"),
        (3000.0, "--remove"),
    ] {
        let found = member.apply(&Machine::sure(mhz), &format!("{arguments} --format json")).exits(3).json();
        assert!(warns(&found, "would-over-allocate"), "{arguments}: {found}");
        assert_eq!(json!([found["reason"], found["changed"]]), json!(["would-over-allocate", false]));
        assert_eq!(member.node.read("nomad.d/zz-truehz.json"), before);
    }
    assert!(!member.node.path("nomad.service.d").exists());

    let machine = Machine::sure(3000.0);
    member.apply(&machine, "--scale 0.9").shows("6000 -> 5400 MHz").shows("Running jobs hold 5500 MHz");
    member.apply(&machine, "--total-mhz 5500").exits(0).shows("5500 MHz, which fits");
    member.node.write("settings", "export TRUEHZ_ALLOW_OVER_ALLOCATION=true");
    member.apply(&machine, "--total-mhz 100 --settings settings").exits(0);
    assert_eq!(member.next_total(), 100);
}

#[test]
fn the_reservation_counts_and_so_does_a_total_that_only_nomad_knows_of() {
    let member = Member::new();
    member.set(|state| *state = State { total: 9000, reserved: 500, held: 5600, ..*state });
    member.apply(&Machine::sure(3000.0), "").exits(3).shows("reserves 500 MHz").shows("6100 MHz or more");
    member.set(|state| state.held = 0);
    member.apply(&Machine::sure(3000.0), "--total-mhz 499").exits(3);
    assert_eq!(member.node.total(), None);
}

#[test]
fn a_lower_total_needs_a_ready_node_whose_jobs_all_show_and_nothing_else_does() {
    for (server, cause) in [
        (Server::Down, "502"),
        (Server::HidesJobs, "lacks read-job in namespace \"secret\""),
        (Server::LacksNode, "node not found"),
        (Server::HasNodeDown, "has this node as down"),
        (Server::SaysOk, "does not describe this node"),
    ] {
        let member = Member::holding(0);
        member.set(|state| state.server = server);
        member.apply(&Machine::sure(2100.0), "").exits(3).shows(cause);
        member.apply(&renamed(Machine::sure(2100.0)), "").exits(3);
        member.apply(&Machine::sure(2100.0), "--boot").exits(0).shows("would-over-allocate");
        assert_eq!(member.next_total(), 6000);

        let asked = member.mock.requests.lock().unwrap().len();
        member.apply(&Machine::sure(4000.0), "").exits(0);
        member.apply(&Machine::qemu(1), "--assume-mhz 3000").exits(0);
        assert_eq!((member.next_total(), member.mock.requests.lock().unwrap().len()), (3000, asked));
    }
}

fn renamed(machine: Machine) -> Machine {
    machine.file("sys/class/dmi/id/product_name", "renamed");
    machine
}

#[test]
fn a_node_is_new_only_if_it_has_no_id_and_no_agent_answers_as_it() {
    let code_with = |server, arguments: &str| {
        let member = Member::holding(5500);
        member.node.write("nomad.d/nomad.hcl", format!("data_dir = {:?}", member.node.path("not-the-agents")));
        member.set(|state| state.server = server);
        (member.apply(&Machine::sure(2100.0), arguments).code.unwrap(), member.next_total())
    };
    assert_eq!(code_with(Server::Down, ""), (0, 4200));
    assert_eq!(code_with(Server::OwnAgent, ""), (3, 6000));
    // This one refuses the token, on a loopback port.
    assert_eq!(code_with(Server::Up, ""), (3, 6000));
    assert_eq!(code_with(Server::Down, "--boot"), (0, 6000));
}

#[test]
fn a_shells_quota_does_not_make_a_renamed_machine_smaller() {
    let member = Member::holding(5500);
    let machine = renamed(Machine::sure(3000.0));
    machine.file("proc/self/cgroup", "0::/user.slice").file("sys/fs/cgroup/user.slice/cpu.max", "100000 100000");
    member.apply(&machine, "").exits(3);
}

#[test]
fn a_lower_setting_waits_for_an_apply_that_can_ask_nomad() {
    let (member, machine) = (Member::holding(100), Machine::sure(3000.0));
    for lower in ["--scale 0.95", "--basis nominal", "--total-mhz 5000"] {
        member.set(|state| state.server = Server::Down);
        member.apply(&machine, &format!("--boot {lower}")).exits(0).shows("sudo truehz apply");
        member.set(|state| state.server = Server::Up);
        member.status(&machine, lower).exits(3).shows("apply-pending").shows("sudo truehz apply");
    }
    member.status(&machine, "--scale 0.95 -f prometheus").shows("truehz_state{state=\"apply-pending\"} 1");
    member.status(&machine, "--scale 1.1").exits(0).shows("differs-from-settings");
    member.apply(&Machine::sure(3600.0), "--boot").exits(0).shows("a boot does not raise the total");
    assert_eq!(member.next_total(), 6000);
}

#[test]
fn nothing_advises_removing_a_total_that_no_stored_one_replaces() {
    let (member, machine) = (Member::new(), Machine::sure(3000.0));
    member.node.write("nomad.d/client.hcl", "client { cpu_total_compute = 8000 }");
    member.set(|state| *state = State { total: 8000, held: 7000, ..*state });
    for ran in [member.apply(&machine, ""), member.apply(&machine, "--scale 2 --check"), member.status(&machine, "")] {
        assert!(!ran.exits(3).stdout.contains("Remove"));
    }
    member.node.write("nomad.d/zzz.hcl", "client { cpu_total_compute = 8000 }");
    member.apply(&machine, "").exits(0).shows("That total is lower, and the jobs may not fit it");
}

#[test]
fn a_connection_that_is_closed_is_tried_again_for_a_read() {
    let tries = AtomicUsize::new(0);
    let nomad = Mock::start(move |_| if tries.fetch_add(1, Relaxed) < 2 { mock::hang_up() } else { ok(&json!([])) });
    crate::fleet::against(&nomad, &["quota", "usage"], "").exits(0);
}

#[test]
fn a_refused_run_takes_its_vote_back_and_a_damaged_file_is_guarded_while_nomad_can_load_it() {
    let member = Member::holding(5500);
    let found = member.apply(&Machine::sure(2100.0), "--sheet s.toml --publish --format json").exits(3).json();
    assert!(found["report"]["sheet"]["published"] == false && !member.node.read("s.toml").contains(KIND));

    let whole = member.node.read("nomad.d/zz-truehz.json");
    member.node.write("nomad.d/zz-truehz.json", whole.replace("basis=measured", "?"));
    member.apply(&Machine::sure(2100.0), "").exits(3);
    member.node.write("nomad.d/zz-truehz.json", &whole[..100]);
    member.apply(&Machine::sure(2100.0), "").exits(0);
}

#[test]
fn a_reading_of_low_confidence_lowers_no_total() {
    let node = Node::new();
    node.apply(&Machine::disturbed(700.0), "").fails(1, "lower than Nomad's own");
    assert_eq!(node.total(), None);
    assert_eq!(node.step(&Machine::disturbed(2900.0), ""), "5800 first-run");
    assert_eq!(node.step(&Machine::disturbed(2200.0), "--force"), "5800 untrusted");
    assert_eq!(
        node.step(Machine::disturbed(700.0).file("sys/class/dmi/id/product_name", "new"), ""),
        "0 other-hardware"
    );
}

#[test]
fn a_sheet_that_is_empty_or_gone_moves_no_node_and_is_not_founded_again() {
    let node = crate::sheet::node_with_sheet();
    let whole = node.read("sheet.toml");
    node.apply(&Machine::sure(2900.0), "--sheet sheet.toml").exits(0);
    let faster = Machine::sure(3600.0);
    for content in ["", "format = 2\nbasis = 'measured'"] {
        node.write("sheet.toml", content);
        let said = node.apply(&faster, "--sheet sheet.toml --publish").exits(0).shows("is empty or gone").stdout;
        assert!(!said.contains("no entry"), "{said}");
        assert_eq!((node.total(), node.read("sheet.toml")), (Some(5800), content.into()));
    }
    node.write("sheet.toml", whole.replace(KIND, "another-0123abcd"));
    node.apply(&Machine::sure(2900.0), "--sheet sheet.toml --publish").shows("apply --force` once");
    assert!(!node.read("sheet.toml").contains(KIND));
    fs::remove_file(node.path("sheet.toml")).unwrap();
    assert_eq!(node.step(&faster, "--sheet sheet.toml --publish"), "5800 sheet-unreachable");
    assert_eq!(node.step(&faster, "--sheet sheet.toml --publish --force"), "7200 forced");
    assert!(node.read("sheet.toml").contains(KIND));
}

#[test]
fn a_run_that_cannot_read_its_sheet_leaves_the_node_on_its_entry() {
    let node = crate::sheet::node_with_sheet();
    node.apply(&Machine::sure(2550.0), "--sheet sheet.toml").exits(0);
    fs::remove_file(node.path("sheet.toml")).unwrap();
    node.apply(&Machine::sure(2100.0), "--sheet sheet.toml").exits(0);
    node.apply(&Machine::sure(2550.0), "--sheet sheet.toml --scale 1.05").fails(1, "the sheet cannot be read");
    assert_eq!(node.total(), Some(5800));
    assert_eq!(node.step(&Machine::sure(2550.0), "--sheet sheet.toml --total-mhz 7000"), "7000 policy-changed");
}

/// Some options of `apply`, among them a sheet that a person may have just changed or lost.
fn any_options(rng: &mut fastrand::Rng, node: &Node) -> String {
    let entry = rng.choice([1500, 2200, 2900, 3400]).unwrap();
    match rng.u8(..4) {
        0 => node.write("s.toml", format!("format = 2\nbasis = 'measured'\nkinds.{KIND}.mhz_per_cpu = {entry}")),
        1 => drop(fs::remove_file(node.path("s.toml"))),
        _ => {}
    }
    let sheet = rng.choice(["", "--sheet s.toml", "--sheet s.toml --publish"]).unwrap();
    let policy = ["", "", "--scale 0.6", "--scale 1.2", "--basis nominal", "--mhz-per-cpu 1800", "--cpus 0"];
    let verb = rng.choice(["", "", "--boot", "--boot", "--force", "--remove"]).unwrap();
    format!("{sheet} {} {verb}", rng.choice(policy).unwrap())
}

#[test]
fn no_sequence_of_runs_leaves_a_node_with_less_than_its_jobs_hold() {
    let mut rng = fastrand::Rng::with_seed(28);
    let mut refusals = 0;
    let mut lowerings = 0;
    for _ in 0..12 {
        let member = Member::new();
        let reserved = rng.choice([0, 300]).unwrap();
        for _ in 0..25 {
            // The scheduler fills the node. A job that came after a lower total was stored would not be the run's fault.
            let before = member.next_total();
            let mut state = *member.state.lock().unwrap();
            let room = state.total.min(before).saturating_sub(reserved);
            state.held = room * rng.choice([0, 50, 80, 100]).unwrap() / 100;
            state.reserved = reserved;
            let doubtful = [Server::Down, Server::HidesJobs, Server::LacksNode, Server::HasNodeDown, Server::SaysOk];
            state.server = if rng.bool() { Server::Up } else { rng.choice(doubtful).unwrap() };
            member.set(|old| *old = state);

            let clocks = [(); 2].map(|()| rng.choice([800.0, 2100.0, 2150.0, 3000.0, 3050.0]).unwrap());
            let machine = if rng.u8(..4) == 0 { Machine::disturbed(clocks[0]) } else { Machine::reading(&clocks, "") };
            let machine = if rng.u8(..4) == 0 { renamed(machine) } else { machine };
            let options = any_options(&mut rng, &member.node);
            let ran = member.apply(&machine, &options);

            let after = member.next_total();
            assert!(after >= state.held + reserved, "{options} with {state:?} left {after} MHz: {ran:?}");
            refusals += usize::from(ran.code == Some(3));
            lowerings += usize::from(after < before);
            if rng.bool() {
                member.set(|state| state.total = after);
            }
        }

        let machine = Machine::sure(3000.0);
        member.set(|state| *state = State { server: Server::Up, held: 100, ..*state });
        member.apply(&machine, "").exits(0);
        member.set(|state| state.total = member.next_total());
        member.status(&machine, "").exits(0).shows("in-force");
    }
    assert!(refusals >= 20 && lowerings >= 10, "{refusals} refusals, {lowerings} lower totals");
}

#[test]
fn a_removal_is_held_against_the_total_that_nomad_itself_detected() {
    let member = Member::holding(5500);
    let faster = Machine::sure(3000.0);
    member.apply(faster.smbios("Example", 4000, 4000), "--remove").exits(3).shows("6000 -> 4000 MHz");
}

#[test]
fn a_node_is_not_new_while_an_agent_on_this_machine_answers_with_an_error() {
    let node = Node::new();
    node.write("nomad.d/nomad.hcl", format!("data_dir = {:?}", node.path("data")));
    let mock = Mock::start(|_| refusal(400, "Client sent an HTTP request to an HTTPS server"));
    let folder = node.path("nomad.d");
    let apply = |total| {
        let words = ["apply", "--duration", "10ms", "--config-dir", folder.to_str().unwrap(), "--total-mhz", total];
        crate::fleet::against(&mock, &words, "")
    };
    apply("900000").exits(0);
    apply("800000").exits(3);
}

#[test]
fn a_boot_with_a_lower_scale_does_not_raise_the_total() {
    let node = Node::new();
    node.apply(&Machine::sure(3000.0), "").exits(0);
    assert_eq!(node.step(&Machine::sure(4000.0), "--boot --scale 0.9"), "6000 not-raised-at-boot");
}
