//! The fault harness: producers, flaky platforms and `kill -9`, and then a count of what people saw.
//!
//! The seed fixes the faults, the routes and the order of kills. Timing is the machine's, so two runs differ in detail.

mod host;
mod questions;
mod storm;
mod verdict;

use storm::{Plan, Storm};

fn short() -> Plan {
    Plan {
        results: 150,
        kills: 6,
        seed: 1,
        is_hosted: false,
        sabotage: None,
    }
}

fn assert_promises_hold(plan: &Plan) {
    let verdict = Storm::run(plan).verdict();
    println!("{plan:?}\n{verdict:#?}");
    assert!(
        verdict.acknowledged == plan.results
            && verdict.processes_killed >= plan.kills
            && verdict.is_clean()
    );
}

#[test]
fn nothing_is_lost_misrouted_or_silently_repeated() {
    assert_promises_hold(&short());
}

#[test]
fn nor_is_anything_when_a_host_sends_and_is_killed_too() {
    assert_promises_hold(&Plan {
        results: 60,
        kills: 4,
        is_hosted: true,
        ..short()
    });
}

#[test]
#[ignore = "takes minutes; docs/reliability.md has the command"]
fn the_long_run() {
    let seed = std::env::var("TASKBELL_SEED").map_or(1, |seed| seed.parse().unwrap());
    assert_promises_hold(&Plan {
        results: 10_000,
        kills: 100,
        seed,
        ..short()
    });
}

/// Breaks the outbox from inside the ledger, with a trigger that rewrites what the real code records.
fn sabotaged(when: &str, change: &str) -> verdict::Verdict {
    let trigger = format!(
        "CREATE TRIGGER sabotage AFTER UPDATE ON deliveries WHEN {when}
         BEGIN UPDATE deliveries SET {change} WHERE id = new.id; END"
    );
    Storm::run(&Plan {
        results: 30,
        kills: 0,
        sabotage: Some(trigger),
        ..short()
    })
    .verdict()
}

#[test]
fn it_catches_an_outbox_that_calls_a_failed_send_sent() {
    assert!(
        sabotaged(
            "old.state = 'sending' AND new.state = 'pending'",
            "state = 'sent'"
        )
        .lost
            > 0
    );
}

#[test]
fn it_catches_an_outbox_that_forgets_the_topic() {
    let topic = "instr(new.target, ':topic:')";
    assert!(
        sabotaged(
            topic,
            &format!("target = substr(new.target, 1, {topic} - 1)")
        )
        .misrouted
            > 0
    );
}

#[test]
fn it_catches_an_outbox_that_forgets_that_a_send_was_uncertain() {
    let verdict = sabotaged(
        "new.uncertain_since NOT NULL",
        "uncertain_since = NULL, nonce = hex(randomblob(8)), message = NULL",
    );
    assert!(
        verdict.unmarked_repeats > 0 && verdict.repeats_within_a_nonce_window > 0,
        "{verdict:#?}"
    );
}

#[test]
fn it_catches_an_outbox_that_sends_again_for_no_reason() {
    assert!(
        sabotaged(
            "new.state = 'sent' AND new.attempts = 1",
            "state = 'pending', message_id = NULL"
        )
        .unexplained_repeats
            > 0
    );
}

#[test]
fn each_question_gets_at_most_one_answer() {
    let plan = Plan {
        results: 24,
        kills: 4,
        ..short()
    };
    let verdict = questions::run(&plan);
    println!("{plan:?}\n{verdict:#?}");
    assert_eq!((verdict.answered, verdict.askers_killed), (20, 4));
    assert_eq!((verdict.answered_twice, verdict.answered_wrongly), (0, 0));
}

#[test]
fn it_catches_a_ledger_that_changes_an_answer() {
    let trigger = "CREATE TRIGGER sabotage AFTER UPDATE ON questions WHEN old.status = 'open' AND new.status = 'answered'
                   BEGIN UPDATE questions SET answer = 'stolen' WHERE seq = new.seq; END";
    let verdict = questions::run(&Plan {
        results: 9,
        kills: 1,
        sabotage: Some(trigger.into()),
        ..short()
    });
    assert!(
        verdict.answered_twice > 0 && verdict.answered_wrongly > 0,
        "{verdict:#?}"
    );
}
