//! Markdown in summaries and replies. The channel here reads only `Block::text`, as a released one does.

use taskbell_core::*;

use crate::world::*;

async fn reply(usual: Option<TextFormat>, given: Option<TextFormat>, reply: &str) -> Vec<String> {
    let mut world = World::with(|settings| {
        settings
            .reply_formats
            .extend(usual.map(|format| (AgentId::default(), format)));
    });
    world.events().await;
    world
        .done(
            task(RuntimeKind::Subagent, "research")
                .by(GROUP_KEY)
                .to(GROUP),
        )
        .await;
    world.send().await;
    let event = only(world.events().await);
    let inbox = world.inbox();
    inbox
        .acknowledge_in(given, event.id, Some(reply.into()))
        .await
        .unwrap();
    world
        .send_for(30)
        .await
        .into_iter()
        .map(|call| call.text)
        .collect()
}

#[tokio::test]
async fn a_reply_is_in_the_format_that_it_names_or_else_in_its_agents() {
    let (text, markdown) = (Some(TextFormat::Text), Some(TextFormat::Markdown));
    for (usual, given, shown) in [
        (None, None, "**done**"),
        (None, markdown, "done"),
        (markdown, None, "done"),
        (markdown, text, "**done**"),
    ] {
        assert_eq!(reply(usual, given, "**done**").await, [shown]);
    }
}

#[tokio::test]
async fn a_reply_that_is_all_markup_is_still_posted_and_a_blank_one_is_not() {
    let markdown = Some(TextFormat::Markdown);
    assert_eq!(reply(None, markdown, "-").await, ["-"]);
    assert_none(reply(None, markdown, " \n").await);
}

#[tokio::test]
async fn a_long_reply_is_split_between_lines_and_loses_none() {
    let lines: Vec<_> = (1..=400).map(|number| format!("{number}. step")).collect();
    let source = lines.join("\n").replace("step", "**step**");
    let parts = reply(None, Some(TextFormat::Markdown), &source).await;
    assert!(parts.len() > 1);
    assert_eq!(parts.join("\n"), lines.join("\n"));
}

#[tokio::test]
async fn a_summary_keeps_its_source_and_the_board_shows_it_without_markup() {
    let world = World::new();
    let id = world.add(job("review", GROUP)).await;
    let source = "## Fixed\n\n**two** `bugs`";
    world
        .tasks()
        .finish(&id, Finish::succeeded(source).in_markdown())
        .await
        .unwrap();
    let task = world.task(&id).await;
    assert_eq!(task.terminal_summary().unwrap(), source);
    assert_eq!(task.end().unwrap().format, Some(TextFormat::Markdown));
    assert_has(&world.board_in(GROUP).await, "Fixed two bugs");
}

#[tokio::test]
async fn text_that_nests_as_deep_as_it_can_is_redacted_explained_cut_and_sent() {
    let openings = [
        "> ",
        "1. ",
        "![",
        "**a ",
        "{\"password\":",
        "token=",
        "<secret>",
        "Caused by: ",
        "error: (",
    ];
    for opening in openings {
        let mut world = World::new();
        let deep = Text::from(opening.repeat(60_000 / opening.len()) + "x");
        let mut finish = Finish::with_error(Ending::Failed, &deep).in_markdown();
        (finish.summary, finish.log_tail) = (Some(deep.clone()), Some(deep));
        world.tasks().record(job("deep", DM), finish).await.unwrap();
        assert_has(&only(world.send().await).text, "❌ deep");
    }
}

#[tokio::test]
async fn an_error_is_never_read_as_markdown() {
    let world = World::new();
    let id = world.add(job("review", GROUP)).await;
    let failure = Finish::with_error(Ending::Failed, "no __init__.py").in_markdown();
    world.tasks().finish(&id, failure).await.unwrap();
    assert_has(&world.board_in(GROUP).await, "no __init__.py");
}
