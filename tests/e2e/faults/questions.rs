//! The same flaky platforms and kills, with questions. Each is pressed several ways at once, and gets at most one answer.

use std::collections::BTreeSet;
use std::process::{Child, Stdio};
use std::time::Duration;

use taskbell_loopback::{Platform, Seen, Server};

use super::storm::{Plan, label, make_flaky};
use crate::support::{Home, Ran, account, eventually};

/// A listed user presses the first two, and only a stranger the last.
const OPTIONS: [&str; 3] = ["red", "green", "stolen"];

#[derive(Debug, Default)]
pub struct Verdict {
    pub answered: usize,
    pub askers_killed: usize,
    /// The chat and the asker were not all told the same answer.
    pub answered_twice: usize,
    /// By the stranger, or for an asker that was dead before any press.
    pub answered_wrongly: usize,
}

struct Asking {
    number: usize,
    asker: Child,
    is_killed: bool,
}

fn copies(server: &Server, number: usize) -> Vec<Seen> {
    let mut all = server.all_messages();
    all.retain(|seen| seen.text.contains(&label(number)));
    all
}

fn ask(home: &Home, server: &Server, number: usize) -> Asking {
    let (text, to) = (label(number), server.group(number as u64).target());
    let mut command = home.command(&["ask", &text, "--to", &to]);
    command.args(OPTIONS.iter().flat_map(|option| ["--option", option]));
    let asker = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    Asking {
        number,
        asker,
        is_killed: false,
    }
}

fn press(server: &Server, question: &Seen) {
    server.act(question.press(OPTIONS[2]).by(&server.user(1)));
    OPTIONS[..2]
        .iter()
        .for_each(|option| drop(server.act(question.press(option))));
}

/// Asks `plan.results` questions in `plan.kills` rounds. In each, the daemon is killed while presses are on their way.
pub fn run(plan: &Plan) -> Verdict {
    let mut random = fastrand::Rng::with_seed(plan.seed);
    let servers = Platform::ALL.map(Server::start);
    let server_of = |number: usize| &servers[number % servers.len()];
    servers.iter().for_each(|server| make_flaky(server, plan));
    let home = Home::new(&String::from_iter(
        servers.iter().map(|server| account(server, "default", 0)),
    ));
    let (mut daemon, mut verdict, mut told) = (home.serve(), Verdict::default(), Vec::new());
    plan.sabotage_ledger(&home);
    for round in Vec::from_iter(0..plan.results).chunks(plan.results.div_ceil(plan.kills)) {
        let mut round: Vec<_> = round
            .iter()
            .map(|&number| ask(&home, server_of(number), number))
            .collect();
        let shown = |it: &Asking| {
            eventually("a question", || {
                copies(server_of(it.number), it.number).pop()
            })
        };
        let questions: Vec<_> = round.iter().map(shown).collect();
        let victim = random.usize(..round.len());
        round[victim].asker.kill().unwrap();
        round[victim].is_killed = round[victim].asker.wait().is_ok();
        for (asking, question) in round.iter().zip(&questions) {
            press(server_of(asking.number), question);
        }
        std::thread::sleep(Duration::from_millis(random.u64(..100)));
        drop(daemon);
        daemon = home.serve();
        for (mut asking, question) in round.into_iter().zip(&questions) {
            // A press can be lost with the daemon, so people press again until something happens.
            eventually("an answer", || {
                press(server_of(asking.number), question);
                std::thread::sleep(Duration::from_millis(250));
                asking.asker.try_wait().unwrap()
            });
            let ran = Ran::from(asking.asker.wait_with_output().unwrap());
            assert!(asking.is_killed || ran.code == Some(0), "{ran:?}");
            told.push((asking.number, asking.is_killed, ran.stdout));
        }
    }
    servers.iter().for_each(Server::clear_faults);
    for (number, is_killed, printed) in told {
        let is_closed = |seen: &Seen| seen.buttons.is_empty();
        let server = server_of(number);
        if plan.sabotage.is_none() && !is_killed {
            eventually("the buttons to go", || {
                copies(server, number).into_iter().find(is_closed)
            });
        }
        // Its chat holds nothing else, so every version of every message there counts, refusals included.
        let messages = server.messages(&server.group(number as u64));
        let versions = messages
            .iter()
            .flat_map(|seen| seen.earlier.iter().chain([&seen.text]));
        let said = versions.filter_map(|text| text.split_once("answered: ")?.1.lines().next());
        let answers: BTreeSet<_> = said.chain(printed.lines()).collect();
        verdict.answered += usize::from(!printed.is_empty());
        verdict.askers_killed += usize::from(is_killed);
        verdict.answered_twice += usize::from(answers.len() > 1);
        verdict.answered_wrongly +=
            usize::from(answers.contains(OPTIONS[2]) || is_killed && !answers.is_empty());
    }
    verdict
}
