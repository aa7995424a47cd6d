//! The board's own forms, through the daemon.

use taskbell_loopback::{Chat, Platform, Server, User};

use crate::support::{Home, account, on_every_platform};

on_every_platform! {
    seen_changes_its_notice_for_everyone,
}

async fn seen_changes_its_notice_for_everyone(server: Server) {
    let (home, group) = (Home::on(&server, ""), server.group(0));
    let _daemon = home.serve();
    let [pressed, typed] =
        ["build", "deploy"].map(|name| home.create(name, &["--to", &group.target()]));
    for id in [&pressed, &typed] {
        home.ok(&[
            "tasks", "finish", id, "--status", "failed", "--error", "it broke",
        ]);
    }
    let notice = server.wait_for_text(&group, "❌ build").await;
    server.act(notice.press("Seen"));
    let seen = server.wait_for_text(&group, "👀 seen").await;
    assert!(
        seen.id == notice.id && seen.text.contains("it broke") && seen.buttons.is_empty(),
        "{seen:#?}"
    );
    assert!(home.show(&pressed)["seen"]["by"].is_string());

    assert!(
        home.ok(&["tasks", "ack", &typed])
            .contains("is marked as seen")
    );
    assert!(home.show(&typed)["seen"]["at"].is_number());
}

fn asked_by(home: &Home, label: &str, user: &User, chat: &Chat) -> String {
    let to = chat.target();
    home.create(
        "work",
        &[
            "--label",
            label,
            "--to",
            &to,
            "--requester",
            &user.id,
            "--notify",
            "silent",
        ],
    )
}

#[tokio::test]
async fn slacks_home_tab_shows_a_persons_own_tasks_from_everywhere_and_stays_current() {
    let server = Server::start(Platform::Slack);
    let home = Home::new(&account(&server, "default", 0).replace("allow = [", "allow = [\"*\", "));
    let (member, tab) = (server.user(1), server.user(1).home());
    let film = asked_by(&home, "film", &member, &server.group(0));
    let song = asked_by(&home, "song", &member, &server.group(1));
    let theirs = asked_by(&home, "theirs", &server.user(0), &server.group(0));
    let _daemon = home.serve();
    server.act(tab.say("opened"));
    let shown = server.wait_for_text(&tab, "⏳ film").await;
    assert!(
        shown.text.contains("song") && !shown.text.contains("theirs"),
        "{shown:#?}"
    );

    home.succeed(&film, "done");
    let shown = server.wait_for_text(&tab, "✅ film").await;
    server.act(shown.press("Stop"));
    server.wait_for_text(&tab, "🛑 song").await;
    assert_eq!(home.show(&song)["status"], "cancelled");

    server.act(shown.press_action(&format!("taskbell:show {theirs}")));
    let refusal = server.wait_for_text(&tab, "no task matches").await;
    server.act(refusal.press("My tasks"));
    server.wait_for_text(&tab, "🛑 song").await;
}

#[tokio::test]
async fn the_card_of_a_tree_is_a_plan_that_follows_its_steps() {
    let server = Server::start(Platform::Slack);
    let (home, dm) = (Home::on(&server, ""), server.dm(0));
    let _daemon = home.serve();
    let root = home.create("film", &["--to", &dm.target(), "--notify", "state_changes"]);
    let step = home.create("scene", &["--parent", &root, "--notify", "silent"]);
    server.wait_for_text(&dm, "⏳ scene").await;
    home.succeed(&step, "done");
    let card = server.wait_for_text(&dm, "✅ scene").await;
    assert!(card.raw["blocks"].to_string().contains("\"type\":\"plan\""));
}

#[tokio::test]
async fn in_quiet_hours_only_trouble_rings_and_nothing_waits() {
    let server = Server::start(Platform::Telegram);
    let hour = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() / 3600;
    let [from, until] = [23, 2].map(|later| (hour + later) % 24);
    let keys = format!("quiet = \"{from:02}:00-{until:02}:00\"\ntimezone = \"UTC\"\n");
    let (home, dm) = (
        Home::new(&(account(&server, "default", 0) + &keys)),
        server.dm(0),
    );
    for (nth, (status, rings)) in [("succeeded", false), ("failed", true)]
        .into_iter()
        .enumerate()
    {
        let id = home.create("build", &["--to", &dm.target()]);
        home.ok(&["tasks", "finish", &id, "--status", status]);
        assert_eq!(server.wait_for_message(&dm, nth).await.rings(), rings);
    }
}
