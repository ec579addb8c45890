//! The guard in `apply`, against a mock cluster whose state the tests change.

use std::fs;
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
    HasForgottenNode,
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

fn answer(request: &mock::Request, state: State) -> mock::Reply {
    let hides_jobs = state.server == Server::HidesJobs;
    match request.path.as_str() {
        _ if state.server == Server::Down => refusal(502, "bad gateway"),
        "/v1/node/id-a" if state.server == Server::HasForgottenNode => refusal(404, "node not found"),
        "/v1/node/id-a" => {
            let mut node = mock::node("a", "Guest", 2, [0, 0, 2000], state.total);
            node["ReservedResources"]["Cpu"]["CpuShares"] = state.reserved.into();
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
        let mock = Mock::start(move |request| answer(request, *shared.lock().unwrap()));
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
fn a_lower_total_needs_a_server_that_shows_every_job_and_nothing_else_does() {
    for (server, cause) in [(Server::Down, "502"), (Server::HidesJobs, "lacks read-job in namespace \"secret\"")] {
        let member = Member::holding(0);
        member.set(|state| state.server = server);
        member.apply(&Machine::sure(2100.0), "").exits(3).shows(cause);

        let asked = member.mock.requests.lock().unwrap().len();
        member.apply(&Machine::sure(4000.0), "").exits(0);
        member.apply(&Machine::qemu(1), "--assume-mhz 3000").exits(0);
        fs::remove_file(member.node.path("data/client/client-id")).unwrap();
        member.apply(&Machine::qemu(1), "--assume-mhz 2000").exits(0);
        assert_eq!((member.next_total(), member.mock.requests.lock().unwrap().len()), (2000, asked));
    }
    let member = Member::holding(0);
    member.set(|state| state.server = Server::HasForgottenNode);
    member.apply(&Machine::sure(2100.0), "").exits(0);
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
    let verb = rng.choice(["", "", "", "--force", "--remove"]).unwrap();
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
            state.server = rng.choice([Server::Up, Server::Up, Server::Down, Server::HidesJobs]).unwrap();
            member.set(|old| *old = state);

            let clocks = [(); 2].map(|()| rng.choice([800.0, 2100.0, 2150.0, 3000.0, 3050.0]).unwrap());
            let machine = if rng.u8(..4) == 0 { Machine::disturbed(clocks[0]) } else { Machine::reading(&clocks, "") };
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
    }
    assert!(refusals >= 20 && lowerings >= 10, "{refusals} refusals, {lowerings} lower totals");
}

#[test]
fn a_removal_is_held_against_the_total_that_nomad_itself_detected() {
    let member = Member::holding(5500);
    let faster = Machine::sure(3000.0);
    member.apply(faster.smbios("Example", 4000, 4000), "--remove").exits(3).shows("6000 -> 4000 MHz");
}
