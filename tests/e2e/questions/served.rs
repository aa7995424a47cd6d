//! Questions over HTTP, from a program and from another machine's commands.

use serde_json::json;

use super::{Asker, Team};
use crate::api::worker_of;
use crate::support::Api;

#[tokio::test]
async fn a_program_asks_waits_and_is_answered_once() {
    let team = Team::on_telegram().await;
    let (api, dm) = (Api::of(&team.home), team.server.dm(0));
    let task = format!(
        "/v1/tasks/{}",
        team.home.create("render", &["--to", &dm.target()])
    );
    let asked = api
        .post(
            &format!("{task}/questions"),
            json!({ "text": "Size?", "options": ["S", "L"] }),
        )
        .await;
    assert_eq!((asked.status, &asked.body["status"]), (201, &json!("open")));
    let path = format!(
        "/v1/questions/{}",
        asked.body["questionId"].as_str().unwrap()
    );
    assert_eq!(
        api.get(&task).await.ok()["waitingOn"]["questionId"],
        asked.body["questionId"]
    );
    assert_eq!(
        api.get(&format!("{path}?wait=10ms")).await.ok()["status"],
        "open"
    );
    let answer = async |text| {
        api.post(&format!("{path}/answer"), json!({ "answer": text }))
            .await
            .status
    };
    assert_eq!(answer("XL").await, 400);

    team.server
        .act(team.server.wait_for_text(&dm, "Size?").await.press("L"));
    let closed = api.get(&format!("{path}?wait=50s")).await.ok();
    assert_eq!(
        (&closed["answer"], &closed["answeredBy"]),
        (&json!("L"), &json!(team.server.user(0).id))
    );
    assert_eq!(answer("S").await, 409);
    assert_eq!(
        api.signal(&format!("{path}/withdraw")).await.ok()["status"],
        "answered"
    );
    assert_eq!(api.get("/v1/questions/none").await.status, 404);
}

#[tokio::test]
async fn another_machine_asks_and_loses_its_question_when_it_is_killed() {
    let team = Team::on_telegram().await;
    let ((worker, _relay), dm) = (worker_of(&team.home, ""), team.server.dm(0));
    let confirm = |text| Asker::start(&worker, &["confirm", "--to", &dm.target(), text]);
    let (patient, doomed) = (confirm("First?"), confirm("Second?"));
    let first = team.server.wait_for_text(&dm, "First?").await;
    let second = team.server.wait_for_text(&dm, "Second?").await;
    drop(doomed);
    team.is_closed(&second, "the asker is gone").await;
    team.server.act(first.press("Yes"));
    assert_eq!(patient.exit().code, Some(0));
    assert!(!worker.ledger_file().exists());
}

#[tokio::test]
async fn an_asker_whose_token_is_revoked_stops_waiting() {
    let team = Team::on_telegram().await;
    let ((worker, _relay), dm) = (worker_of(&team.home, ""), team.server.dm(0));
    for (command, text) in [("confirm", "Go on?"), ("ask", "Where to?")] {
        let token = team
            .home
            .ok(&["token", "create", "gpu", "--scope", "admin"]);
        std::fs::write(worker.path("token"), token).unwrap();
        let asker = Asker::start(
            &worker,
            &[command, "--wait", "2m", "--to", &dm.target(), text],
        );
        let question = team.server.wait_for_text(&dm, text).await;
        team.home.ok(&["token", "revoke", "gpu"]);
        if command == "confirm" {
            team.server.act(question.press("Yes"));
        }
        asker.exit().assert_refused(125, "refused the token");
    }
}
