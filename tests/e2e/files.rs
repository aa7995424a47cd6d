//! Files with results, from each way in.

use reqwest::Method;
use serde_json::json;
use taskbell_loopback::{Chat, Platform, Seen, Server, Upload};

use crate::support::{Answer, Api, Home, on_every_platform};

on_every_platform!(
    a_job_sends_what_it_made_with_no_daemon,
    logs_sends_a_long_log_whole_and_redacted,
);

fn names(seen: &[Seen]) -> Vec<&str> {
    seen.iter()
        .map(|seen| seen.file.as_ref().map_or("text", |file| &file.name))
        .collect()
}

fn on_telegram() -> (Server, Home, Chat) {
    let server = Server::start(Platform::Telegram);
    let dm = server.dm(0);
    let home = Home::on(&server, &format!("default_to = \"{}\"", dm.target()));
    (server, home, dm)
}

async fn a_job_sends_what_it_made_with_no_daemon(server: Server) {
    let (home, thread) = (Home::on(&server, ""), server.thread(&server.group(0), 0));
    std::fs::write(home.path("plot.png"), Upload::png(640, 480)).unwrap();
    let flags = [
        "--to",
        &thread.target(),
        "--attach",
        "plot.png",
        "--attach",
        "*.csv",
    ];
    home.ok(&[
        &["run"],
        &flags[..],
        &["--", "sh", "-c", "echo 1,2 > loss.csv"],
    ]
    .concat());
    let seen = server.messages(&thread);
    assert_eq!(names(&seen), ["text", "plot.png", "loss.csv"]);
    let [plot, table] = [1, 2].map(|at| seen[at].file.clone().unwrap());
    assert!(plot.is_image && !table.is_image && table.bytes == "1,2\n");
}

async fn logs_sends_a_long_log_whole_and_redacted(server: Server) {
    let (home, dm) = (Home::on(&server, ""), server.dm(0));
    let _daemon = home.serve();
    std::fs::write(
        home.path("job.sh"),
        format!("echo first {}; seq 3000", server.bot(0).token),
    )
    .unwrap();
    for (script, count) in [("echo short", 2), ("sh job.sh", 5)] {
        home.ok(&["run", "--to", &dm.target(), "--", "sh", "-c", script]);
        let id = home.json(&["tasks", "list"])["tasks"][0]["taskId"].take();
        server.act(dm.command(&format!("logs {}", id.as_str().unwrap())));
        server.wait_for_total(count).await;
    }
    let files: Vec<_> = server
        .messages(&dm)
        .into_iter()
        .flat_map(|seen| seen.file)
        .collect();
    let [log] = &files[..] else {
        panic!("{files:?}")
    };
    let log = std::str::from_utf8(&log.bytes).unwrap();
    assert!(
        log.starts_with("first ")
            && log.lines().count() == 3001
            && !log.contains("loopback-secret")
    );
}

#[test]
fn bad_paths_stop_neither_the_job_nor_its_notice() {
    let (server, home, dm) = on_telegram();
    std::fs::create_dir(home.path("folder")).unwrap();
    nix::unistd::mkfifo(&home.path("pipe"), nix::sys::stat::Mode::S_IRWXU).unwrap();
    std::fs::File::create(home.path("huge"))
        .unwrap()
        .set_len(11 << 20)
        .unwrap();
    std::fs::write(home.path("odd\x1b[2Jname"), "x").unwrap();
    (0..3000)
        .for_each(|number| std::fs::write(home.path(format!("folder/{number}.txt")), "x").unwrap());
    let paths = [
        "absent",
        "folder",
        "pipe",
        "huge",
        "odd*",
        "folder/*.txt",
        "[",
        "none*",
        "",
    ];
    let flags = paths.iter().flat_map(|path| ["--attach", path]);
    let args: Vec<_> = ["run"]
        .into_iter()
        .chain(flags)
        .chain(["--", "sh", "-c", "exit 7"])
        .collect();
    assert_eq!(home.run(&args).code, Some(7));

    let seen = server.messages(&dm);
    assert_eq!(seen.len(), 11, "{:?}", names(&seen));
    for omission in [
        "absent, [, none*, \"\" (not found)",
        "folder, pipe (not a regular file)",
        "huge (over 10 MiB)",
        "(its name cannot be used)",
        "*.txt (only 10 files are sent)",
    ] {
        assert!(seen[0].text.contains(omission), "{}", seen[0].text);
    }
}

#[test]
fn send_finish_and_a_configured_job_attach_too_and_a_backup_has_the_copies() {
    let (server, home, dm) = on_telegram();
    home.configure(
        &(home.read("config.toml") + "[jobs.report]\ncommand = [\"true\"]\nattach = [\"a.txt\"]\n"),
    );
    std::fs::write(home.path("a.txt"), "first").unwrap();
    let sent = home.ok(&["send", "--attach", "a.txt", "here it is"]);
    home.ok(&[
        "tasks",
        "finish",
        &home.create("work", &[]),
        "--status",
        "failed",
        "--attach",
        "a.txt",
    ]);
    home.ok(&["run", "--job", "report", "--", "true"]);
    assert_eq!(names(&server.messages(&dm)), ["a.txt"; 3]);
    assert_eq!(
        home.show(&sent)["files"],
        json!([{ "name": "a.txt", "size": 5, "kept": true }])
    );
    assert!(
        home.ok(&["backup", "copy.sqlite"])
            .contains("copy.sqlite.files")
    );
    assert_eq!(
        home.read(&format!("copy.sqlite.files/{sent}/a.txt")),
        "first"
    );
}

#[tokio::test]
async fn a_file_goes_in_and_out_over_http_and_is_never_served_as_a_page() {
    let (server, home, dm) = on_telegram();
    let _daemon = home.serve();
    let api = Api::of(&home);
    let task = api.create(json!({ "runtime": "cli" })).await;
    let put = |name: &str, body: Vec<u8>| {
        Answer::to(
            api.request(Method::PUT, &format!("{task}/files/{name}"))
                .body(body),
        )
    };
    put("page.html", b"<script>".into()).await.ok();
    put("..%2Fescape", b"x".into())
        .await
        .problem(400, "invalid", "name");
    put("huge", vec![0; 12 << 20])
        .await
        .problem(413, "too_large", "10 MiB");
    api.succeed(&task, "done").await;
    assert!(
        server
            .wait_for_message(&dm, 0)
            .await
            .text
            .contains("huge (over 10 MiB)")
    );
    assert_eq!(
        server.wait_for_message(&dm, 0).await.file.unwrap().bytes,
        "<script>"
    );

    let got = api
        .request(Method::GET, &format!("{task}/files/page.html"))
        .send()
        .await
        .unwrap();
    assert_eq!(got.headers()["content-type"], "application/octet-stream");
    assert_eq!(got.headers()["x-content-type-options"], "nosniff");
    assert_eq!(got.text().await.unwrap(), "<script>");
    api.get(&format!("{task}/files/..%2F..%2Fruns.sqlite"))
        .await
        .problem(404, "not_found", "no file");
}

#[tokio::test]
async fn another_machines_file_waits_out_an_outage_as_it_was() {
    let (server, home, dm) = on_telegram();
    let daemon = home.serve();
    let api = Api::of(&home);
    home.configure(
        &home
            .read("config.toml")
            .replace("127.0.0.1:0", api.url.trim_start_matches("http://")),
    );
    let worker = Home::new(&format!(
        "[remote]\nurl = \"{}\"\ntoken = \"{}\"\n",
        api.url, api.token
    ));
    let run = |content: &str| {
        worker.ok(&[
            "run",
            "--attach",
            "out.txt",
            "--",
            "sh",
            "-c",
            &format!("printf {content} > out.txt"),
        ])
    };
    run("first");
    assert_eq!(
        server.wait_for_message(&dm, 0).await.file.unwrap().bytes,
        "first"
    );
    daemon.stop();
    run("second");
    std::fs::write(worker.path("out.txt"), "overwritten").unwrap();
    let _daemon = home.serve();
    assert_eq!(
        server.wait_for_message(&dm, 1).await.file.unwrap().bytes,
        "second"
    );
}

#[test]
fn a_slack_app_without_the_scope_gets_its_text_and_the_doctor_names_it() {
    let server = Server::start(Platform::Slack);
    server.withhold_scope("files:write");
    let (home, group) = (Home::on(&server, ""), server.group(0));
    std::fs::write(home.path("a.txt"), "a").unwrap();
    let id = home.ok(&[
        "send",
        "--to",
        &group.target(),
        "--attach",
        "a.txt",
        "here it is",
    ]);
    let seen = server.messages(&group);
    assert!(
        seen[0].text.contains("here it is") && seen[1].text.contains("files:write"),
        "{seen:#?}"
    );
    assert_eq!(home.show(&id)["deliveryStatus"], "delivered");
    assert!(home.run(&["doctor"]).stdout.contains("files:write"));
}
