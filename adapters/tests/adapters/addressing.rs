//! A message pings the one person that it is for, and answers the message that asked.

use taskbell_core::message::{Addressee, Message};
use taskbell_core::{MessageId, UserId};
use taskbell_loopback::Platform;

use crate::rig::{Rig, card};

on_every_platform!(
    one_person_is_pinged_whatever_the_text_says,
    an_id_that_is_nobodys_pings_nobody,
    a_reply_stands_under_the_message_that_asked,
    a_reply_to_a_message_that_is_gone_still_arrives,
);

and_through_a_host!(
    one_person_is_pinged_whatever_the_text_says,
    an_id_that_is_nobodys_pings_nobody,
    a_reply_stands_under_the_message_that_asked,
    a_reply_to_a_message_that_is_gone_still_arrives,
);

fn addressed(text: &str, user: Option<&str>, reply_to: Option<&str>) -> Message {
    let mut to = Addressee::default();
    (to.user, to.reply_to) = (user.map(UserId::new), reply_to.map(MessageId::new));
    card(text).addressed(to)
}

async fn one_person_is_pinged_whatever_the_text_says(platform: Platform) {
    let rig = Rig::new(platform);
    let (group, ann, bob) = (
        rig.server.group(0),
        rig.server.user(0).id,
        rig.server.user(1).id,
    );
    let text = format!("@everyone <@{bob}> <a href=\"tg://user?id={bob}\">bob</a>");
    rig.send(&group, &addressed(&text, Some(&ann), None))
        .await
        .unwrap();
    let seen = rig.server.wait_for_message(&group, 0).await;
    assert_eq!((seen.mentioned(), seen.buttons.len()), (vec![ann], 3));
}

async fn an_id_that_is_nobodys_pings_nobody(platform: Platform) {
    let rig = Rig::new(platform);
    let group = rig.server.group(0);
    for id in [
        "everyone",
        "&123",
        "!channel",
        "S0123ABC",
        "1\"><b>",
        "U1><!here",
    ] {
        rig.send(&group, &addressed("done", Some(id), None))
            .await
            .unwrap();
        let seen = rig.server.messages(&group).pop().unwrap();
        assert!(
            !seen.pings && seen.mentioned().is_empty() && seen.text == "done",
            "{seen:#?}"
        );
    }
}

async fn a_reply_stands_under_the_message_that_asked(platform: Platform) {
    let rig = Rig::new(platform);
    let group = rig.server.group(0);
    let asked = rig.server.message_by_a_person(&group);
    rig.send(&group, &addressed("done", None, Some(&asked)))
        .await
        .unwrap();
    let seen = rig.server.all_messages().remove(0);
    assert!(!seen.pings, "{seen:#?}");
    let is_in_its_thread = seen.chat.target().ends_with(&format!(":thread:{asked}"));
    assert!(
        is_in_its_thread || seen.replies_to == Some(asked),
        "{seen:#?}"
    );
}

async fn a_reply_to_a_message_that_is_gone_still_arrives(platform: Platform) {
    let rig = Rig::new(platform);
    let group = rig.server.group(0);
    let gone = rig.server.message_by_a_person(&rig.server.group(1));
    rig.send(&group, &addressed("done", None, Some(&gone)))
        .await
        .unwrap();
    let seen = rig.server.wait_for_message(&group, 0).await;
    assert_eq!((seen.text.as_str(), seen.replies_to), ("done", None));
}
