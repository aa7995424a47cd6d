//! Files follow their notice, never hold it up, and stay until it is delivered.

use taskbell_core::channel::SendError;
use taskbell_core::message::{LeftOut, Omission};
use taskbell_core::outbox::{Redirect, Selection};
use taskbell_core::*;

use crate::world::*;

async fn attach(world: &World, id: &TaskId, name: &str) {
    world
        .attachments()
        .add(id, name, name.as_bytes())
        .await
        .unwrap();
}

/// Each call's chat, and its file's name or else `text`.
fn outline(calls: &[Call]) -> Vec<(&str, &str)> {
    let name = |call| match call {
        &Call {
            file: Some((ref name, _)),
            ..
        } => name.as_str(),
        _ => "text",
    };
    calls
        .iter()
        .map(|call| (call.to.as_str(), name(call)))
        .collect()
}

#[tokio::test]
async fn files_follow_the_notice_in_order_and_once_whenever_they_come() {
    let mut world = World::new();
    let id = world.add(job("train", DM)).await;
    attach(&world, &id, "a.txt").await;
    attach(&world, &id, "b.txt").await;
    assert_none(world.send_for(10).await);
    world.succeed(&id, "done").await;
    let calls = world.send_for(10).await;
    assert_eq!(
        outline(&calls),
        [(DM, "text"), (DM, "a.txt"), (DM, "b.txt")]
    );
    assert_has(&calls[1].text, "train");

    attach(&world, &id, "b.txt").await;
    attach(&world, &id, "late.txt").await;
    world.restart();
    assert_eq!(outline(&world.send_for(10).await), [(DM, "late.txt")]);
    assert_eq!(world.delivery(&id).await, DeliveryStatus::Delivered);
}

#[tokio::test]
async fn a_late_file_follows_the_notice_of_a_cancel_that_only_counted_its_task() {
    for root in [job("root", DM), job("root", DM).gathering()] {
        let mut world = World::new();
        let root = world.add(root).await;
        let part = || task(RuntimeKind::Subagent, "part").under(&root);
        for _ in 0..200 {
            world.add(part()).await;
        }
        let counted = world.add(part()).await;
        let silent = world.add(part().notifying(NotifyPolicy::Silent)).await;
        world.tasks().cancel(&root).await.unwrap();
        assert_has(&only(world.send_for(5).await).text, "202 cancelled");
        assert_none(world.tasks().get(&counted).await.unwrap().deliveries);

        attach(&world, &silent, "unwanted.txt").await;
        attach(&world, &counted, "late.txt").await;
        assert_eq!(outline(&world.send_for(10).await), [(DM, "late.txt")]);
    }
}

#[tokio::test]
async fn a_file_that_keeps_failing_delays_no_later_notice() {
    let mut world = World::new();
    let id = world.done(job("first", DM)).await;
    world.send_for(5).await;
    attach(&world, &id, "a.txt").await;
    world.fail_next(SendError::Transient("down".into()));
    assert!(!only(world.send().await).succeeded);
    world.done(job("second", DM)).await;
    assert_has(&only(world.send().await).text, "second");
    assert_eq!(outline(&world.send_for(60).await), [(DM, "a.txt")]);
}

#[tokio::test]
async fn the_chat_is_told_what_was_left_out_and_what_was_refused() {
    let mut world = World::new();
    let id = world.add(job("train", DM)).await;
    attach(&world, &id, "a.txt").await;
    let mut finish = Finish::succeeded("done");
    finish.left_out = vec![LeftOut::new("plot.png", Omission::Missing)];
    world.tasks().finish(&id, finish).await.unwrap();
    world.fail_file("a.txt", SendError::Permanent("no right to attach".into()));
    let mut calls = world.send_for(10).await;
    assert_has(&calls.remove(0).text, "Left out: plot.png (not found)");
    world.heal();
    assert_eq!(outline(&calls), [(DM, "a.txt"), (DM, "text")]);
    assert_has(&calls[1].text, "a.txt (no right to attach)");
    assert_eq!(world.delivery(&id).await, DeliveryStatus::Delivered);
    assert_none(world.findings().await);

    let again = Selection::These(vec![(&id).into()]);
    world
        .outbox()
        .retry(again, Redirect::default())
        .await
        .unwrap();
    assert_eq!(outline(&world.send_for(10).await), [(DM, "a.txt")]);
}

#[tokio::test]
async fn a_file_that_is_left_out_is_named_though_another_has_its_name() {
    let mut world = World::new();
    let id = world.add(job("train", DM)).await;
    let too_large = vec![LeftOut::new("model.pt", Omission::TooLarge)];
    world.attachments().leave_out(&id, too_large).await.unwrap();
    attach(&world, &id, "model.pt").await;
    world.succeed(&id, "done").await;
    let calls = world.send_for(10).await;
    assert_eq!(outline(&calls), [(DM, "text"), (DM, "model.pt")]);
    assert_has(&calls[0].text, "model.pt (over 10 MiB)");
}

#[tokio::test]
async fn what_cannot_be_a_file_is_refused_and_stored_nowhere() {
    let world = World::new();
    let id = world.add(job("train", DM)).await;
    let add = async |name: &str, size: usize| {
        world.attachments().add(&id, name, &vec![1; size][..]).await
    };
    for name in [
        "../a",
        "/etc/a",
        "..",
        "a\\b",
        "a\nb",
        "a\u{1b}[2J",
        "a\u{202e}b",
        &"a".repeat(300),
    ] {
        assert!(
            matches!(add(name, 1).await, Err(Error::Invalid(_))),
            "{name:?}"
        );
    }
    assert!(matches!(add("empty", 0).await, Err(Error::Invalid(_))));
    assert!(matches!(
        add("huge", (10 << 20) + 1).await,
        Err(Error::TooLarge(_))
    ));
    for number in 0..10 {
        add(&number.to_string(), 1).await.unwrap();
    }
    assert!(matches!(add("eleventh", 1).await, Err(Error::TooLarge(_))));
    let count = |folder: &str| {
        world
            .dir
            .path()
            .join("tasks/files")
            .join(folder)
            .read_dir()
            .unwrap()
            .count()
    };
    assert_eq!(
        (count(""), count(id.as_str()), count(".drafts")),
        (2, 10, 0)
    );
}

#[tokio::test]
async fn an_account_that_shows_only_status_gets_no_file_and_no_name() {
    let mut world = World::with(|settings| settings.accounts[0].detail = Detail::Status);
    let id = world.add(job("train", DM)).await;
    attach(&world, &id, "a.txt").await;
    world
        .attachments()
        .add(&id, "secret-name", &[][..])
        .await
        .unwrap_err();
    world.succeed(&id, "done").await;
    assert_lacks(&only(world.send_for(20).await).text, "secret-name");
}

#[tokio::test]
async fn files_outlast_the_budget_and_retention_until_their_notice_is_delivered() {
    let mut world = World::new();
    world.fail_chat(DM, SendError::Permanent("blocked".into()));
    let id = world.add(job("train", DM)).await;
    attach(&world, &id, "a.txt").await;
    world.succeed(&id, "done").await;
    world.send().await;
    world.sweep_after(mins(60 * 24 * 10)).await;
    assert_eq!(world.attachments().keep_within(0).await.unwrap(), 5);

    let redirect = Redirect {
        to: Some(OTHER_DM.parse().unwrap()),
        ..Redirect::default()
    };
    world
        .outbox()
        .retry(Selection::All, redirect)
        .await
        .unwrap();
    assert_eq!(
        outline(&world.send_for(10).await),
        [(OTHER_DM, "text"), (OTHER_DM, "a.txt")]
    );
    assert_eq!(world.attachments().keep_within(5).await.unwrap(), 5);
    assert_eq!(world.attachments().keep_within(4).await.unwrap(), 0);
    assert!(!world.task(&id).await.attachments()[0].kept);
    assert!(
        !world
            .dir
            .path()
            .join("tasks/files")
            .join(id.as_str())
            .exists()
    );
}

#[tokio::test]
async fn files_are_pruned_with_their_task() {
    let mut world = World::new();
    let id = world.done(job("train", DM)).await;
    attach(&world, &id, "a.txt").await;
    world.send_for(10).await;
    let folder = world.dir.path().join("tasks/files").join(id.as_str());
    assert!(folder.exists());
    world.sweep_after(mins(60 * 24 * 8)).await;
    assert!(!folder.exists());
}

#[tokio::test]
async fn the_files_of_results_in_one_digest_all_follow_it() {
    let mut world = World::new();
    for number in 0..12 {
        let id = world.add(job(&format!("run {number}"), DM)).await;
        attach(&world, &id, &format!("{number}.txt")).await;
        world.succeed(&id, "done").await;
    }
    let calls = world.send_for(40).await;
    let files = calls.iter().filter(|call| call.file.is_some()).count();
    assert!(files == 12 && calls.len() < 20, "{:?}", outline(&calls));
}

#[tokio::test]
async fn a_text_file_loses_its_secrets_and_nothing_else() {
    let world = World::new();
    let id = world.add(job("train", DM)).await;
    let utf16 = "\u{feff}password=madeup ż".encode_utf16();
    let utf16 = Vec::from_iter(utf16.flat_map(u16::to_le_bytes));
    let cases: [(&[u8], &[u8]); 4] = [
        (
            b"a\tb\r\npassword=madeup\r\n",
            b"a\tb\r\npassword=[redacted]\r\n",
        ),
        (
            b"caf\xe9 password=mad\xe9up !",
            b"caf\xe9 password=[redacted] !",
        ),
        (&utf16, "password=[redacted] ż".as_bytes()),
        (b"\0 password=madeup", b"\0 password=madeup"),
    ];
    for (given, kept) in cases {
        let task = world.attachments().add(&id, "a", given).await.unwrap();
        let copy = world.attachments().find(&task, "a").unwrap();
        assert_eq!(std::fs::read(copy.path).unwrap(), kept);
        assert_eq!(task.attachments()[0].size, Some(kept.len() as u64));
    }
}
