//! The platform that an example defines.

#[path = "../../../examples/own_platform.rs"]
#[expect(dead_code, reason = "its `main` is for people")]
mod example;

use taskbell::{Error, Origin, Target};

use crate::support::{Home, eventually};

#[tokio::test(flavor = "multi_thread")]
async fn it_gets_notices_and_a_board_within_its_own_syntax_and_limits_and_the_command_line_reads_its_tasks()
 {
    let home = Home::new("");
    let bell = example::tour(&home.path("")).await.unwrap();
    let asked_in = |room: &str| {
        bell.tasks()
            .create("Long")
            .asked_in(Origin::new(&room.parse::<Target>().unwrap(), None))
    };
    for (room, form) in [
        ("pinboard:room:../etc", "pinboard:room:<name>"),
        ("pinbored:room:Lab", "telegram:"),
    ] {
        let refused = asked_in(room).start().await.map(drop);
        assert!(
            matches!(&refused, Err(Error::Invalid(why)) if why.contains(form)),
            "{refused:?}"
        );
    }
    asked_in("pinboard:room:lab")
        .spawn(async |_| Ok("word ".repeat(300)))
        .await
        .unwrap();
    let long = eventually("the long notice", || {
        Some(home.read("lab")).filter(|text| text.ends_with("\n\n"))
    });
    assert!(
        long.contains("word") && long.chars().count() <= 600,
        "{long}"
    );
    bell.shutdown().await.unwrap();

    let room = home.read("Lab");
    assert_eq!(
        room.matches("The sum is 500000500000").count(),
        2,
        "the notice and the board:\n{room}"
    );
    let tasks = home.json(&["tasks", "list"])["tasks"].take();
    assert_eq!(
        (&tasks[1]["route"]["to"], &tasks[1]["deliveryStatus"]),
        (&"room:Lab".into(), &"delivered".into())
    );
    assert_ne!(tasks[0]["ownerKey"], tasks[1]["ownerKey"]);
}
