use std::ops::Range;
use std::process::{Child, Stdio};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use taskbell_loopback::{Chat, Fault, Platform, Server};

use super::host::Host;
use crate::support::{Api, Daemon, Home, account, eventually};

const PRODUCERS: usize = 4;
pub const ACCOUNTS: [&str; 2] = ["default", "second"];
const TICK: Duration = Duration::from_millis(2);

#[derive(Debug)]
pub struct Plan {
    pub results: usize,
    pub kills: usize,
    pub seed: u64,
    /// Whether a host does the sending, to Telegram alone.
    pub is_hosted: bool,
    /// SQL to run on the new ledger.
    pub sabotage: Option<String>,
}

impl Plan {
    pub fn sabotage_ledger(&self, home: &Home) {
        if let Some(sql) = &self.sabotage {
            let ledger = rusqlite::Connection::open(home.ledger_file()).unwrap();
            ledger.execute_batch(sql).unwrap();
        }
    }
}

/// Where a result should arrive.
pub struct Address {
    pub server: usize,
    pub chat: Chat,
    pub bot: usize,
}

/// A run, and afterwards its evidence.
pub struct Storm {
    pub servers: Vec<Server>,
    /// Indexed by the result's number.
    pub addresses: Vec<Address>,
    /// For each killed process, from before the signal until it was known to be dead.
    pub kills: Mutex<Vec<Range<Instant>>>,
    pub acknowledged: AtomicUsize,
    home: Home,
    next_result: AtomicUsize,
    /// The command that each producer is running.
    commands: [Mutex<Option<Child>>; PRODUCERS],
}

pub fn label(number: usize) -> String {
    format!("result{number:05}")
}

pub fn make_flaky(server: &Server, plan: &Plan) {
    // However short the run, it meets a refusal and a dropped reply.
    server.inject(Fault::Unavailable.once());
    server.inject(Fault::DropReply.once());
    let rates = [
        (Fault::RateLimited(Duration::from_secs(1)), 0.04),
        (Fault::Unavailable, 0.04),
        (Fault::ServerError, 0.03),
        (Fault::DropReply, 0.04),
        (Fault::Stall, 0.01),
    ];
    for ((fault, rate), offset) in rates
        .into_iter()
        .zip(0..)
        .filter(|_| plan.sabotage.is_none())
    {
        server.inject(fault.at_random(rate, plan.seed * 10 + offset));
    }
}

/// The producers can finish before the daemon has sent anything, so this waits for the faults that every run must meet.
fn make_calm(server: &Server) {
    eventually("a dropped reply", || {
        server
            .calls()
            .into_iter()
            .find(|call| call.fault == Some(Fault::DropReply))
    });
    server.clear_faults();
}

impl Storm {
    pub fn run(plan: &Plan) -> Self {
        let mut random = fastrand::Rng::with_seed(plan.seed);
        let storm = Self::prepare(plan, &mut random);
        let mut host = None;
        let daemon = std::thread::scope(|threads| {
            let daemon = storm.home.serve();
            if plan.is_hosted {
                for id in ACCOUNTS {
                    let declare =
                        format!("PUT /v1/accounts/telegram/{id} HTTP/1.1\r\nConnection: close");
                    assert_eq!(
                        Api::of(&storm.home).send_head(&declare).answer()["accountId"],
                        id
                    );
                }
                host = Some(Host::start(&storm.home, &storm.servers[0]));
            }
            let producers: Vec<_> = storm
                .commands
                .iter()
                .map(|slot| threads.spawn(|| storm.produce(slot)))
                .collect();
            storm.kill_at_random(plan, daemon, &mut host, &mut random, || {
                producers.iter().all(|producer| producer.is_finished())
            })
        });
        storm.servers.iter().for_each(make_calm);
        let pending = || {
            storm.home.json(&["status"])["outbox"]["pending"]
                .as_u64()
                .unwrap()
        };
        while let left @ 1.. = pending() {
            eventually("the outbox to shrink", || (pending() < left).then_some(()));
        }
        daemon.stop();
        storm
    }

    fn prepare(plan: &Plan, random: &mut fastrand::Rng) -> Self {
        let servers: Vec<_> = match plan.is_hosted {
            true => vec![Server::start(Platform::Telegram)],
            false => Platform::ALL.map(Server::start).into(),
        };
        let mut config = String::from("[delivery]\nhost_deadline = \"3s\"\n");
        for server in &servers {
            make_flaky(server, plan);
            config.extend(
                ACCOUNTS
                    .iter()
                    .enumerate()
                    .filter(|_| !plan.is_hosted)
                    .map(|(bot, id)| account(server, id, bot) + "receive = false\n"),
            );
        }
        let home = Home::new(&config);
        home.ok(&["tasks", "maintenance", "--apply"]);
        plan.sabotage_ledger(&home);
        // Enough chats that most results go alone, and few enough that some back up into digests.
        let chats = plan.results as u64 / 100 + 3;
        let address = |number: usize| {
            let (server, chat) = (&servers[number % servers.len()], random.u64(..chats));
            let chat = match number / servers.len() % 3 {
                0 => server.dm(chat),
                1 => server.group(chat),
                _ => server.thread(&server.group(chat), random.u64(..2)),
            };
            Address {
                server: number % servers.len(),
                chat,
                bot: random.usize(..ACCOUNTS.len()),
            }
        };
        let addresses = (0..plan.results).map(address).collect();
        let (kills, acknowledged, next_result, commands) = Default::default();
        Self {
            servers,
            addresses,
            kills,
            acknowledged,
            home,
            next_result,
            commands,
        }
    }

    /// Records results as a careful script would: it repeats a command until it exits 0.
    fn produce(&self, slot: &Mutex<Option<Child>>) {
        while let number = self.next_result.fetch_add(1, Ordering::SeqCst)
            && let Some(Address { chat, bot, .. }) = self.addresses.get(number)
        {
            let (label, target) = (label(number), chat.target());
            let status = if number.is_multiple_of(7) {
                "failed"
            } else {
                "succeeded"
            };
            let route = ["--to", &target, "--account", ACCOUNTS[*bot]];
            self.insist(
                slot,
                &[
                    &["tasks", "create", "--task", &label, "--run-id", &label],
                    &route[..],
                ]
                .concat(),
            );
            self.insist(slot, &["tasks", "finish", &label, "--status", status]);
            self.acknowledged.fetch_add(1, Ordering::SeqCst);
        }
    }

    fn insist(&self, slot: &Mutex<Option<Child>>, args: &[&str]) {
        loop {
            *slot.lock().unwrap() = Some(
                self.home
                    .command(args)
                    .stdout(Stdio::null())
                    .stderr(Stdio::null())
                    .spawn()
                    .unwrap(),
            );
            let exit = loop {
                std::thread::sleep(TICK);
                if let Some(exit) = slot.lock().unwrap().as_mut().unwrap().try_wait().unwrap() {
                    break exit;
                }
            };
            // No code means that it was killed. Any other failure is a finding.
            if let Some(code) = exit.code() {
                return assert_eq!(code, 0, "{args:?}");
            }
        }
    }

    /// Each kill takes the daemon, and a moment later one command: by then it may be the one that is sending. A host
    /// is killed while a daemon is up, so that it has messages in hand.
    fn kill_at_random(
        &self,
        plan: &Plan,
        mut daemon: Daemon,
        host: &mut Option<Host>,
        random: &mut fastrand::Rng,
        is_over: impl Fn() -> bool,
    ) -> Daemon {
        let mut moments: Vec<usize> = (0..plan.kills)
            .map(|_| random.usize(..plan.results))
            .collect();
        moments.sort_unstable();
        for moment in moments {
            while self.acknowledged.load(Ordering::SeqCst) < moment && !is_over() {
                std::thread::sleep(TICK);
            }
            if let Some(running) = host.take() {
                self.record_kill(|| drop(running));
                *host = Some(Host::start(&self.home, &self.servers[0]));
                std::thread::sleep(Duration::from_millis(random.u64(..500)));
            }
            self.record_kill(|| drop(daemon));
            std::thread::sleep(Duration::from_millis(random.u64(..300)));
            if let Some(command) = self.commands[random.usize(..PRODUCERS)]
                .lock()
                .unwrap()
                .as_mut()
                && command.try_wait().unwrap().is_none()
            {
                self.record_kill(|| {
                    command.kill().unwrap();
                    command.wait().unwrap();
                });
            }
            daemon = self.home.serve();
        }
        daemon
    }

    fn record_kill(&self, kill: impl FnOnce()) {
        let began = Instant::now();
        kill();
        self.kills.lock().unwrap().push(began..Instant::now());
    }
}
