//! A host with a sync loop of its own.

use std::sync::Arc;

use taskbell::{AccountId, Matrix, Taskbell};
use taskbell_loopback::{Platform, Server};

use super::owner;
use crate::support::Home;

#[tokio::test]
async fn a_host_passes_events_on_and_its_task_reports_to_their_thread() {
    let (server, home) = (Server::start(Platform::Matrix), Home::new(""));
    let matrix = Matrix::new(
        AccountId::default(),
        server.bot(0).token.into(),
        server.api_url(),
    );
    let matrix = Arc::new(matrix.unwrap());
    let builder = Taskbell::builder(home.path("state")).account(matrix.clone(), "!tasks");
    let bell = builder.access(owner(&server)).start().await.unwrap();

    let thread = server.thread(&server.group(0), 0);
    let event = server.act(thread.command("help")).payload;
    let room = event["room_id"].as_str().unwrap();
    matrix.answer_event(&bell, room, &event).await;
    assert!(server.messages(&thread)[0].text.contains("!tasks show ID"));

    let task = bell
        .tasks()
        .create("Index")
        .asked_in(matrix.origin_of(room, &event).await.unwrap());
    task.spawn(async |_| Ok("412 pages".into())).await.unwrap();
    server.wait_for_text(&thread, "412 pages").await;
}
