//! Each role against each way to a task.

use std::sync::Arc;

use async_trait::async_trait;
use taskbell_commands::chat::{Access, Action, AllowList, ChatCommands, Permission};
use taskbell_core::channel::{CommandHandler, Inbound, Reply, Request};
use taskbell_core::message::Message;
use taskbell_core::route::{Account, Origin, Platform, Target};
use taskbell_core::*;

const ASKER: u64 = 1;
const MEMBER: u64 = 2;
const MODERATOR: u64 = 3;

pub struct Group {
    pub registry: Registry,
    pub commands: ChatCommands,
    _dir: tempfile::TempDir,
}

fn account() -> Account {
    Account::new(Platform::TELEGRAM, AccountId::default())
}

fn here() -> Target {
    Target::telegram(-100, None)
}

impl Group {
    pub fn new(access: impl Access + 'static) -> Self {
        let (dir, mut settings) = (tempfile::tempdir().unwrap(), Settings::default());
        let mut bot = AccountSettings::new(account());
        (bot.command, bot.capabilities.files) = (Some("/tasks".into()), true);
        settings.accounts.push(bot);
        let registry = Registry::builder(dir.path()).settings(settings).build();
        Self {
            commands: ChatCommands::new(registry.clone(), Arc::new(access)),
            registry,
            _dir: dir,
        }
    }

    pub async fn add(&self, title: &str, asker: Option<u64>, parent: Option<&TaskId>) -> TaskId {
        let mut new = NewTask::new(RuntimeKind::Cli, "a command");
        (new.label, new.source_id) = (Some(title.into()), Some("render".into()));
        new.requester_origin = Some(Origin::new(&here(), None));
        new.requester_user_id = asker.map(UserId::new);
        new.parent_task_id = parent.map(ToString::to_string);
        new.notify_policy = Some(NotifyPolicy::Silent);
        let tasks = self.registry.tasks();
        let id = tasks.create(new).await.unwrap().task.task_id;
        tasks.progress(&id, "OUTPUT").await.unwrap();
        id
    }

    pub async fn fail(&self, id: &TaskId, output: &str) {
        let mut report = Finish::with_error(Ending::Failed, "OUTPUT");
        report.log_tail = Some(output.into());
        self.registry.tasks().finish(id, report).await.unwrap();
    }

    pub async fn ask(&self, user: u64, role: Option<Permission>, request: Request) -> Reply {
        let event = EventId::random().to_string();
        let mut inbound = Inbound::new(account(), here(), UserId::new(user), event, request);
        inbound.role = role;
        self.commands.handle(inbound).await
    }

    pub async fn shown(&self, user: u64, command: &str) -> Message {
        match self.ask(user, None, Request::Tasks(command.into())).await {
            Reply::Post(message) => message,
            other => panic!("{other:?}"),
        }
    }
}

fn open() -> AllowList {
    AllowList::from_iter(["*".into(), MODERATOR.to_string()])
}

/// What each person comes to see or do: `t` the title, `o` the output, `x` a change, and `-` none of these. The columns
/// are someone with no role, a member, the member who asked, and a moderator; and then a member and a moderator, where
/// nobody asked for the task.
const TABLE: &str = "
    list 0                 running  -  -  to   to   t  to
    status                 running  -  -  to   to   t  to
    show ID                running  -  -  to   to   t  to
    show render            ended    -  -  to   to   t  to
    logs ID                ended    -  -  to   to   -  to
    logs ID 1              ended    -  -  o    o    -  o
    read ID 1              ended    -  -  o    o    -  o
    children PARENT        running  -  -  to   to   t  to
    children PARENT 0      running  -  -  to   to   t  to
    jobs 0                 ended    -  -  -    -    -  -
    cancel ID              running  -  -  tx   tx   -  tx
    stop-all ID            running  -  -  tx   tx   -  tx
    ack ID                 ended    -  -  tx   tx   -  tx
    notify ID done_only    running  -  -  -    tx   -  tx
    pause render           running  -  -  -    x    -  x
";

#[tokio::test]
async fn each_role_sees_and_does_what_the_table_says() {
    let people = [
        (ASKER, Permission::Denied, Some(ASKER)),
        (MEMBER, Permission::Look, Some(ASKER)),
        (ASKER, Permission::Look, Some(ASKER)),
        (MODERATOR, Permission::Act, Some(ASKER)),
        (MEMBER, Permission::Look, None),
        (MODERATOR, Permission::Act, None),
    ];
    for line in TABLE.trim().lines() {
        let words = Vec::from_iter(line.split_whitespace());
        let (command, rest) = words.split_at(words.len() - people.len() - 1);
        for ((user, role, asker), expected) in people.into_iter().zip(&rest[1..]) {
            // Once typed under the config's list, and once pressed with a role that the list would contradict.
            let ways = match role {
                Permission::Denied => [(AllowList::default(), None), (open(), Some(role))],
                _ => [(open(), None), (AllowList::default(), Some(role))],
            };
            for (list, role) in ways {
                let group = Group::new(list);
                let parent = match command.contains(&"PARENT") {
                    true => Some(group.add("the batch", None, None).await),
                    false => None,
                };
                let id = group.add("TITLE", asker, parent.as_ref()).await;
                if rest[0] == "ended" {
                    group.fail(&id, "OUTPUT").await;
                }
                let text = (command.join(" ").replace("ID", id.as_str()))
                    .replace("PARENT", parent.as_ref().map_or("", TaskId::as_str));
                let request = match role {
                    Some(_) => Request::Button(text),
                    None => Request::Tasks(text),
                };
                let state = async || {
                    let task = group.registry.tasks().get(&id).await.unwrap().task;
                    let job = group.registry.jobs().get("render").await.unwrap();
                    (task.status(), task.notify_policy, task.seen, job.state)
                };
                let before = state().await;
                let reply = group.ask(user, role, request).await;
                let said = format!("{reply:?}");
                let outcome = [
                    ("t", said.contains("TITLE")),
                    ("o", said.contains("OUTPUT")),
                    ("x", state().await != before),
                ];
                let outcome = String::from_iter(outcome.iter().filter(|it| it.1).map(|it| it.0));
                let case = format!("{line}: user {user} as {role:?} got {said}");
                assert_eq!(outcome, expected.replace('-', ""), "{case}");
                if let Reply::Post(message) | Reply::Replace(message) = reply {
                    assert!(
                        message.is_private() || !outcome.contains(['t', 'o']),
                        "{case}"
                    );
                }
            }
        }
    }
}

#[tokio::test]
async fn a_member_has_counts_of_the_rest_and_buttons_only_for_their_own() {
    let group = Group::new(open());
    let own = group.add("mine", Some(MEMBER), None).await;
    group.add("shared", None, None).await;
    // More than a board reads.
    for _ in 0..201 {
        group.add("theirs", Some(ASKER), None).await;
    }
    let board = group.shown(MEMBER, "").await;
    let text = board.to_string();
    assert!(
        text.contains("mine") && text.contains("Other people's: 200 active"),
        "{text}"
    );
    assert!(!text.contains("theirs"), "{text}");
    let actions = Vec::from_iter(board.buttons().concat().into_iter().map(|it| it.action));
    assert_eq!(actions, [format!("cancel {own} @list 0"), "list 0".into()]);
}

#[tokio::test]
async fn a_jobs_name_means_a_members_own_run_and_names_nobody_elses() {
    let group = Group::new(open());
    group.add("mine", Some(MEMBER), None).await;
    let theirs = group.add("theirs", Some(ASKER), None).await;
    group.add("theirs", Some(ASKER), None).await;
    assert!((group.shown(MEMBER, "show render").await.to_string()).contains("mine"));
    let reply = group
        .ask(9, None, Request::Tasks("cancel render".into()))
        .await;
    assert!(!format!("{reply:?}").contains(theirs.short()), "{reply:?}");
}

#[tokio::test]
async fn a_long_log_is_paged_in_private_and_is_a_file_only_where_there_are_no_members() {
    for (list, files) in [(open(), 0), (AllowList::from_iter([MODERATOR]), 1)] {
        let group = Group::new(list);
        let id = group.add("render", Some(ASKER), None).await;
        let output = format!("the start\n{}", "more\n".repeat(30));
        group.fail(&id, &output).await;
        let end = group.shown(MODERATOR, &format!("logs {id}")).await;
        let owed = group.registry.tasks().get(&id).await.unwrap().deliveries;
        assert_eq!((owed.len(), end.is_private()), (files, files == 0));
        if files == 0 {
            let start = group.shown(ASKER, &end.buttons()[0][0].action).await;
            assert!(start.is_private() && start.to_string().starts_with("the start"));
        }
    }
}

#[tokio::test]
async fn nothing_private_takes_the_place_of_a_live_card() {
    let group = Group::new(open());
    let id = group.add("render", Some(ASKER), None).await;
    for verb in ["show", "children"] {
        let reply = group
            .ask(ASKER, None, Request::Button(format!("{verb} {id}")))
            .await;
        assert!(
            matches!(&reply, Reply::Post(it) if it.is_private()),
            "{reply:?}"
        );
    }
}

#[tokio::test]
async fn a_hosts_own_rule_can_show_a_member_more_rows_or_fewer() {
    struct ByTitle;

    #[async_trait]
    impl Access for ByTitle {
        async fn permission(&self, _: &Inbound) -> Permission {
            Permission::Look
        }

        async fn allows(&self, it: &Inbound, permission: Permission, action: Action<'_>) -> bool {
            match action {
                Action::Show(task) => task.title() == "open",
                _ => action.is_open_to(&it.user, permission),
            }
        }
    }

    let group = Group::new(ByTitle);
    let theirs = group.add("open", Some(ASKER), None).await;
    group.add("closed", Some(MEMBER), None).await;
    for command in [String::new(), format!("show {theirs}")] {
        let text = group.shown(MEMBER, &command).await.to_string();
        assert!(text.contains("open") && !text.contains("closed"), "{text}");
    }
}

#[tokio::test]
async fn help_lists_what_that_person_can_do() {
    let group = Group::new(open());
    for (user, is_moderator) in [(MEMBER, false), (MODERATOR, true)] {
        let help = group.shown(user, "help").await;
        assert_eq!(help.blocks()[1].text().lines().count(), 3);
        for words in ["pause", "done_only"] {
            assert_eq!(help.to_string().contains(words), is_moderator, "{help}");
        }
    }
}
