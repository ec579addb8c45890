//! A stand-in for Nomad's HTTP API on a loopback port, and the records that it serves.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    pub path: String,
    pub query: String,
    pub headers: String,
    pub body: String,
}

impl Request {
    pub fn parameter(&self, name: &str) -> Option<&str> {
        self.query.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
    }
}

/// The status, extra header lines, and the body.
pub type Reply = (u16, String, String);

pub fn ok(body: &Value) -> Reply {
    (200, String::new(), body.to_string())
}

pub fn refusal(status: u16, body: &str) -> Reply {
    (status, String::new(), body.into())
}

/// Closes the connection in place of an answer.
pub fn hang_up() -> Reply {
    refusal(0, "")
}

/// One page of `count` rows.
pub fn page(request: &Request, count: usize, largest: usize, row: impl Fn(usize) -> Value) -> Reply {
    let from: usize = request.parameter("next_token").map_or(0, |token| token.parse().unwrap());
    let size = request.parameter("per_page").map_or(count, |size| size.parse::<usize>().unwrap().min(largest));
    let to = count.min(from + size);
    let next = if to < count { format!("X-Nomad-NextToken: {to}\r\n") } else { String::new() };
    (200, next, (from..to).map(row).collect::<Value>().to_string())
}

pub struct Mock {
    pub address: String,
    pub requests: Arc<Mutex<Vec<Request>>>,
}

fn read_request(stream: &mut BufReader<&TcpStream>) -> Option<Request> {
    let head: Vec<String> = stream.lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let (method, rest) = head.first()?.split_once(' ')?;
    let target = rest.split(' ').next()?;
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let headers = head[1..].join("\n").to_lowercase();
    let length = headers.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok()).unwrap_or(0);
    let mut body = String::new();
    stream.take(length).read_to_string(&mut body).ok()?;
    Some(Request { method: method.into(), path: path.into(), query: query.into(), headers, body })
}

impl Mock {
    pub fn start(answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mock = Self { address: format!("http://{}", listener.local_addr().unwrap()), requests: Arc::default() };
        let shared = Arc::new((answer, Arc::clone(&mock.requests)));
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let shared = Arc::clone(&shared);
                std::thread::spawn(move || {
                    let mut reader = BufReader::new(&stream);
                    while let Some(request) = read_request(&mut reader) {
                        shared.1.lock().unwrap().push(request.clone());
                        let (status, headers, body) = shared.0(&request);
                        if status == 0 {
                            return;
                        }
                        (&stream)
                            .write_all(
                                format!("HTTP/1.1 {status} X\r\n{headers}Content-Length: {}\r\n\r\n{body}", body.len())
                                    .as_bytes(),
                            )
                            .ok();
                    }
                });
            }
        });
        mock
    }
}

/// A node of Nomad 1.10 whose cores all have this base, maximum and guessed speed.
pub fn node(name: &str, model: &str, cpus: usize, [base, max, guess]: [u64; 3], total: u64) -> Value {
    let core = |id| json!({"ID": id, "NodeID": 0, "SocketID": 0, "Grade": true, "Disable": false, "BaseSpeed": base, "MaxSpeed": max, "GuessSpeed": guess});
    json!({
        "ID": format!("id-{name}"), "Name": name, "Datacenter": "dc1", "NodePool": "default", "Status": "ready",
        "SchedulingEligibility": "eligible", "Drivers": {"raw_exec": {"Healthy": true}}, "Meta": null,
        "Attributes": {"nomad.version": "1.10.0", "cpu.modelname": model, "cpu.numcores": cpus.to_string()},
        "Resources": {"CPU": 0},
        "ReservedResources": {"Cpu": {"CpuShares": 0, "ReservedCpuCores": null}, "Memory": {"MemoryMB": 0}},
        "NodeResources": {
            "Cpu": {"CpuShares": total, "TotalCpuCores": cpus, "ReservableCpuCores": null}, "Memory": {"MemoryMB": 8000}, "Devices": null,
            "Processors": {"Topology": {"Distances": "Cg==", "Cores": (0..cpus).map(core).collect::<Value>()}},
        },
    })
}

/// What the list of nodes shows of one.
pub fn stub(node: &Value) -> Value {
    let mut stub = node.clone();
    stub["Version"] = node["Attributes"]["nomad.version"].clone();
    stub.as_object_mut().unwrap().retain(|key, _| key != "Attributes" && key != "Meta");
    stub
}

/// A running allocation of the group `g`, with one task.
pub fn allocation(job: &str, node: &str, mhz: u64) -> Value {
    json!({
        "ID": format!("{job}-{node}"), "Namespace": "default", "JobID": job, "TaskGroup": "g", "NodeID": format!("id-{node}"),
        "ClientStatus": "running", "AllocatedResources": {"Tasks": {"t": {"Cpu": {"CpuShares": mhz}}}},
    })
}

/// A running service job with the group `g`, whose one task has these resources.
pub fn job(name: &str, resources: Value) -> Value {
    let task = json!({"Name": "t", "Driver": "raw_exec", "Config": {"command": "true"}, "Constraints": null, "Lifecycle": null, "Resources": resources});
    json!({
        "ID": name, "Namespace": "default", "Type": "service", "Status": "running", "Stop": false, "Datacenters": ["*"],
        "NodePool": "default", "Constraints": null, "TaskGroups": [{"Name": "g", "Count": 1, "Tasks": [task]}],
    })
}
