//! A host's work asks its chat.

use super::{Rig, ended, task};

#[tokio::test]
async fn work_waits_for_a_yes() {
    let rig = Rig::new();
    let bell = rig.start().await;
    let work = task(&bell, &rig.dm)
        .spawn(async |progress| Ok(format!("agreed: {}", progress.confirm("Go on?").await?)));
    let id = work.await.unwrap();
    rig.server.wait_for_text(&rig.dm, "Go on?").await;
    rig.ask(&bell, rig.dm.command(&format!("answer {id} yes")))
        .await;
    assert_eq!(
        ended(&bell, &id).await.terminal_summary().unwrap(),
        "agreed: true"
    );
    bell.shutdown().await.unwrap();
}
